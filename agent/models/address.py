"""A server's address: checking it, adding a path to it, and the route to it."""

import ipaddress
import re
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from .errors import FatalModelError


def checked(url: str) -> str:
    """Return a base URL, without the API's own path if that was pasted with it."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise FatalModelError("The base URL is not valid. It should look like http://localhost:8000/v1.")
    return parts._replace(path=re.sub(r"/(chat/completions|responses|messages)/?$", "", parts.path)).geturl()


def join(url: str, path: str) -> str:
    """Add a path to a URL, before its query."""
    parts = urlsplit(url)
    return parts._replace(path=parts.path.rstrip("/") + path).geturl()


def without_v1(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/v1")).geturl()


def origin(url: str) -> str:
    """Return the scheme and host, which are safe to show."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def azure_headers(url: str, key: str) -> dict[str, str]:
    """Return the header in which Azure wants its key, if the address is Azure's and the key is no token."""
    is_azure = "api-version=" in url or (urlsplit(url).hostname or "").endswith(".azure.com")
    return {"api-key": key} if is_azure and key and not key.startswith("eyJ") else {}


def http_client(url: str, http: ModuleType, **options: Any) -> Any:
    """Return an httpx or httpx2 client, which uses the environment's proxy unless the server is local."""
    limits = http.Limits()  # one connection for each worker, however many there are
    if _is_loopback(urlsplit(url).hostname or ""):
        options["transport"] = http.HTTPTransport(limits=limits)  # which turns proxies off
    try:
        return http.Client(follow_redirects=True, limits=limits, **options)
    except (ValueError, http.InvalidURL):
        raise FatalModelError(
            "The proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used. "
            "Give it as http://HOST:PORT or socks5://HOST:PORT."
        ) from None


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
