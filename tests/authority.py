"""A timestamp authority, which is `openssl ts` with a root of its own."""

import subprocess
from pathlib import Path

CONFIG = """
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
"""


def make_authority(folder):
    """Return the root's file, and a function that answers a request."""
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    (folder / "tsa.cnf").write_text(CONFIG)

    def openssl(words, stdin=None):
        command = ["openssl", *words.split()]
        return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=True)

    new = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    openssl(f"{new} -subj /CN=Root -keyout root.key -out root.pem")
    openssl(
        f"{new} -subj /CN=Signer -keyout signer.key -out signer.pem -CA root.pem -CAkey root.key "
        "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE"
    )

    def respond(request):
        return openssl("ts -reply -config tsa.cnf -queryfile /dev/stdin", request.body).stdout

    return folder / "root.pem", respond
