"""Makes the short hashes that serve as ids and file names, and shuffles by them."""

import hashlib


def text_hash(text: str, digits: int = 16) -> str:
    """Return the first hexadecimal digits of a text's SHA-256.

    Logs, indexes and question files store these, so the result must never change.

    >>> text_hash("abc", 8)
    'ba7816bf'
    """
    return hashlib.sha256(text.encode()).hexdigest()[:digits]


def shuffle_key(seed: int, *names: object) -> int:
    """Return a random sort key that depends only on its arguments, on any version of Python."""
    return int.from_bytes(hashlib.sha256(" ".join(map(str, (seed, *names))).encode()).digest())
