"""Listening on this machine, and telling its names from others."""

from ipaddress import ip_address
from typing import TYPE_CHECKING

from rubricate.core.errors import UsageError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import option

if TYPE_CHECKING:
    import socket

_HOST = lazy_pattern(r"(?:\[(.*)\]|([^:]*))(?::\d+)?")


def is_loopback(host: str) -> bool:
    """No name is looked up: anyone can point one at 127.0.0.1."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def is_loopback_header(header: str) -> bool:
    """For a Host header. A page whose name was rebound to this machine is same-origin, but still sends that name."""
    host = _HOST.fullmatch(header)
    return host is not None and is_loopback(host[1] or host[2] or "")


def bind(host: str, port: int) -> "socket.socket":
    import socket  # here, since most commands need only the names

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server(("127.0.0.1" if host.lower() == "localhost" else host, port), family=family)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. {option('port', '0')} takes a free one."
        ) from None
