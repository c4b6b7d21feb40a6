"""Notices the connections that no HTTP hook accounts for, such as a database's."""

from __future__ import annotations

import socket
import sys
from typing import Any

from driftgate.harness import messages
from driftgate.harness.capture.link import accounted_for, gateway, is_accounted_for

_names: dict[tuple[str, int], str] = {}
"""The name that each address was looked up by."""


def watch() -> None:
    look_up = socket.getaddrinfo

    def getaddrinfo(host: Any, *args: Any, **options: Any) -> Any:
        return _noting_names(host, look_up(host, *args, **options))

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and _is_tcp(arguments[0]):
            _note_address(*arguments[1][:2])

    socket.getaddrinfo = getaddrinfo
    sys.addaudithook(audit)


def in_uvloop(uvloop: Any) -> None:
    """Watch uvloop, which looks names up and connects in C, where no audit event is raised."""
    loop = uvloop.Loop
    look_up, connect, sock_connect = loop.getaddrinfo, loop.create_connection, loop.sock_connect

    async def getaddrinfo(self: Any, host: Any, *args: Any, **options: Any) -> Any:
        return _noting_names(host, await look_up(self, host, *args, **options))

    async def create_connection(
        self: Any, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        if host is not None:
            _note_address(host, int(port) if str(port).isdecimal() else port)
        return await connect(self, protocol_factory, host, port, **options)

    async def connect_socket(self: Any, sock: socket.socket, address: Any) -> Any:
        if _is_tcp(sock):
            _note_address(*address[:2])
        with accounted_for():
            return await sock_connect(self, sock, address)

    loop.getaddrinfo, loop.create_connection = getaddrinfo, create_connection
    loop.sock_connect = connect_socket


HOOKS = {"uvloop": in_uvloop}


def note_host(host: str, port: int) -> None:
    """Report a host that is reached unrecorded. Raises if a replay must not reach it."""
    name = f"[{host}]" if ":" in str(host) else host
    address = name if port in (80, 443) else f"{name}:{port}"
    if not gateway.ask(messages.Connects(address)):
        raise ConnectionRefusedError(f"driftgate: a replay makes no connection to {address}")


def _note_address(host: str, port: int) -> None:
    if not is_accounted_for() and (host, port) != ("127.0.0.1", gateway.port):
        note_host(_names.get((host, port), host), port)


def _noting_names(host: Any, found: Any) -> Any:
    name = host.decode() if isinstance(host, bytes) else host
    if name:
        _names.update((entry[4][:2], name) for entry in found)
    return found


def _is_tcp(connection: socket.socket) -> bool:
    is_internet = connection.family in (socket.AF_INET, socket.AF_INET6)
    return is_internet and connection.type == socket.SOCK_STREAM
