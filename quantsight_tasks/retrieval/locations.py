"""Resolves where an index is: a folder, or a Chroma server's URL and its credentials."""

import os
import re
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote

from quantsight_tasks.files.folders import user_path

CREDENTIALS_VARIABLE = "QUANTSIGHT_CHROMA_CREDENTIALS"

# Up to the last @, since people paste passwords that hold /, # or @ without escaping them.
_IN_URL = re.compile(r"(?<=://)(.*)@")
_IN_TEXT = re.compile(r"(?<=://)\S*@")

# What `resolve_location` took out of each URL, so that no location in use holds a password.
_credentials_by_url: dict[str, str] = {}


def without_credentials(text: str) -> str:
    """Return a URL, or a text that holds some, without user names and passwords.

    >>> without_credentials("https://ann:secret@chroma.example/news")
    'https://chroma.example/news'
    """
    return (_IN_URL if is_server(text) else _IN_TEXT).sub("", text)


def credentials_in(url: str) -> str | None:
    """Return the `user:password` of a URL, decoded, or None."""
    found = _IN_URL.search(url)
    return unquote(found[1]) if found else None


def is_server(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def resolve_location(index: str | Path) -> str:
    """Return an absolute folder, or a URL that is safe to print and to log.

    Credentials in the URL are kept in this process's memory, and sent when it is opened.
    """
    if not is_server(str(index)):
        return str(user_path(without_credentials(str(index))))
    url = without_credentials(str(index))
    if credentials := credentials_in(str(index)):
        _credentials_by_url[url] = credentials
    return url


def server_headers(url: str) -> dict[str, str]:
    """Return the headers that log in to a Chroma server, from its URL or the environment."""
    credentials = _credentials_by_url.get(url) or os.environ.get(CREDENTIALS_VARIABLE)
    if not credentials:
        return {}
    if ":" in credentials:
        return basic_authorization(credentials)
    return {"Authorization": f"Bearer {credentials}", "X-Chroma-Token": credentials}


def basic_authorization(credentials: str) -> dict[str, str]:
    return {"Authorization": f"Basic {b64encode(credentials.encode()).decode()}"}
