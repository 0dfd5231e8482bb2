"""Chooses articles by the site that published them."""

from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

PAPER_OUTLETS = ("forbes.com", "cnn.com", "hindustantimes.com", "dw.com", "irishtimes.com")


def host_of(address: str) -> str:
    """Return the host in a URL or a bare domain, without `www.`."""
    try:
        host = urlsplit(address.strip() if "//" in address else f"//{address.strip()}").hostname
    except ValueError:
        return ""
    return (host or "").removeprefix("www.")


def domains_of(addresses: Iterable[str]) -> list[str]:
    """Return the addresses' domains. If one is "all", return none, which stands for every site."""
    domains = {host_of(part) for address in addresses for part in address.split(",")}
    return [] if "all" in domains else sorted(domains)


def is_from(address: str, domains: Sequence[str]) -> bool:
    """Return whether an address is at one of the domains: edition.cnn.com is at cnn.com."""
    host = f".{host_of(address)}"
    return not domains or any(host.endswith(f".{domain}") for domain in domains)
