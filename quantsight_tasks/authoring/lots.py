"""Seeded draws."""

import hashlib


def lot(seed: int, *names: object) -> int:
    """A draw that depends on nothing but its arguments, on any version of Python."""
    return int.from_bytes(hashlib.sha256(" ".join(map(str, (seed, *names))).encode()).digest())
