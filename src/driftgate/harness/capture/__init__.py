"""Hooks the HTTP libraries that SDKs stand on, so that model calls pass the gateway.

A hook asks the gateway about each request. Unless there is a stored answer, the request goes out
by the agent's own transport, so its signature, proxy and certificates hold.
"""

from __future__ import annotations

import os
from typing import Any

from driftgate.harness.capture import base_urls, credentials, imports, link, sockets

_HOOKS = {
    "httpx": "httpx_hook",
    "httpx2": "httpx_hook",
    "urllib3": "urllib3_hook",
    "aiohttp": "aiohttp_hook",
    "http.client": "client_hook",
}


def install(settings: dict[str, Any]) -> None:
    """Start capturing. No library is imported: each is hooked when user code imports it."""
    link.gateway.move_to(settings["proxy"])
    hooks = {library: imports.hook_from(f"{__name__}.{name}") for library, name in _HOOKS.items()}
    imports.after_import(
        {**hooks, **base_urls.HOOKS, **sockets.HOOKS, **credentials.hooks(settings)}
    )
    imports.announce_user_imports()
    sockets.watch()


def move_to(url: str) -> None:
    """Give a fork its own address at the proxy."""
    inherited = link.gateway.url
    link.gateway.move_to(url)
    for name, value in os.environ.items():
        if value.startswith(inherited):
            os.environ[name] = value.replace(inherited, url)
