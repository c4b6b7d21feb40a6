"""Notices the connections that no HTTP hook accounts for, such as a database's."""

from __future__ import annotations

import socket
import sys
from typing import Any

from driftgate.harness import messages
from driftgate.harness.capture.link import gateway, is_accounted_for


def watch() -> None:
    names: dict[tuple[str, int], str] = {}
    look_up = socket.getaddrinfo

    def getaddrinfo(host: Any, *args: Any, **options: Any) -> Any:
        found: Any = look_up(host, *args, **options)
        if isinstance(host, str):
            names.update((entry[4][:2], host) for entry in found)
        return found

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and _leaves_the_worker(*arguments):
            host, port = arguments[1][:2]
            note_host(names.get((host, port), host), port)

    socket.getaddrinfo = getaddrinfo
    sys.addaudithook(audit)


def note_host(host: str, port: int) -> None:
    """Report a host that is reached unrecorded. Raises if a replay must not reach it."""
    name = f"[{host}]" if ":" in str(host) else host
    address = name if port in (80, 443) else f"{name}:{port}"
    if not gateway.ask(messages.Connects(address)):
        raise ConnectionRefusedError(f"driftgate: a replay makes no connection to {address}")


def _leaves_the_worker(connection: socket.socket, address: Any) -> bool:
    return (
        connection.family in (socket.AF_INET, socket.AF_INET6)
        and connection.type == socket.SOCK_STREAM
        and not is_accounted_for()
        and address[:2] != ("127.0.0.1", gateway.port)
    )
