"""The variables that aim SDKs at the proxy, and that let them start without a key."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from driftgate.core.redaction import looks_secret
from driftgate.llm.gateway import Session
from driftgate.llm.hosts import is_provider_host
from driftgate.llm.providers import PROVIDERS, Provider, route_provider
from driftgate.llm.turns import Endpoint, LLMError
from driftgate.llm.wires import wire_of

# The SDKs refuse to start without a key. This one is never sent on.
PLACEHOLDER_KEY = "driftgate-placeholder"

BY_HOST = "at"
"""Stands for the provider in a URL at the proxy that names its server: `/TOKEN/at/https/HOST/`."""

_URL = re.compile(r"(https?)://([^/@\s]*@)?(\S+)")
_ALWAYS_REDIRECTED = ("openai", "anthropic")
# Anthropic's SDK looks at these only when it has no key.
_OTHER_ANTHROPIC_CREDENTIALS = (
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID",
    "ANTHROPIC_CONFIG_DIR",
)


def base_path(provider: Provider) -> str:
    """Give the ending that a provider's SDKs expect in its base URL."""
    return wire_of(provider).base_path if provider.name in _ALWAYS_REDIRECTED else ""


def redirected(
    url: str, environment: Mapping[str, str], session: Session, *, hooked: bool
) -> dict[str, str]:
    """Return an environment in which SDKs call `url`.

    Where no hook sees the calls, so is every other variable that holds a provider's address.
    """
    variables = dict(environment)
    for name, value in () if hooked else environment.items():
        match = _URL.fullmatch(value.strip())
        if match and is_provider_host(value, environment) and not name.upper().endswith("_PROXY"):
            scheme, credentials, rest = match.groups("")
            variables[name] = f"{url.replace('//', f'//{credentials}')}/{BY_HOST}/{scheme}/{rest}"
    for name in _ALWAYS_REDIRECTED:
        provider = PROVIDERS[name]
        address = f"{url}/{name}{base_path(provider)}"
        variables |= dict.fromkeys(wire_of(provider).base_url_variables, address)
        if session.replaying or not _has_other_credentials(provider, environment):
            variables |= _placeholder(provider, environment)
    for provider, name in () if hooked else _other_base_urls(environment):
        variables[name] = f"{url}/{provider.name}"
        if session.has_stored_answers:
            variables |= _placeholder(provider, environment)
    for name in session.key_variables:
        # A fixture may be a stranger's, and AWS's own chain of credentials has to come first.
        if looks_secret(name) and not name.startswith(("AWS_ACCESS", "AWS_SE")):
            variables[name] = variables.get(name) or PLACEHOLDER_KEY
    direct = environment.get("no_proxy") or environment.get("NO_PROXY")
    direct = "*" if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
    return {**variables, "no_proxy": direct, "NO_PROXY": direct}


class KeyVariables:
    """Tells which of the environment's keys a replay of a request will need stand-ins for."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._keys = {
            name: value.strip()
            for name, value in environment.items()
            if value.strip() and looks_secret(name)
        }
        # Code may build a client that it never calls.
        others = (each for each in PROVIDERS.values() if each.name not in _ALWAYS_REDIRECTED)
        self._providers = {name for each in others for name in each.key_variables} & {*self._keys}

    def needed(self, url: str, header_values: Collection[str]) -> tuple[str, ...]:
        """Name the variables that a request carries, and the other providers' that are set."""
        words = {word for value in header_values for word in value.split()}
        words.update(pair.partition("=")[2] for pair in url.partition("?")[2].split("&"))
        carried = {name for name, key in self._keys.items() if key in words}
        return tuple(sorted(carried | self._providers))


def _placeholder(provider: Provider, environment: Mapping[str, str]) -> dict[str, str]:
    has_key = any(map(environment.get, provider.key_variables))
    return {} if has_key else {provider.key_variables[0]: PLACEHOLDER_KEY}


def _has_other_credentials(provider: Provider, environment: Mapping[str, str]) -> bool:
    if provider.name != "anthropic":
        return False
    profiles = Path(environment.get("HOME", "/"), ".config", "anthropic", "configs")
    return any(map(environment.get, _OTHER_ANTHROPIC_CREDENTIALS)) or profiles.is_dir()


def _other_base_urls(environment: Mapping[str, str]) -> Iterator[tuple[Provider, str]]:
    """List the variables that name the very URL which the gateway would send their calls to."""
    for provider in PROVIDERS.values():
        given = {name: environment.get(name, "") for name in provider.base_url_variables}
        if provider.name == "google" and not any(given.values()):
            yield provider, provider.sdk_url_variables[0]
        elif provider.name not in _ALWAYS_REDIRECTED and any(given.values()):
            with suppress(LLMError):  # its SDK will say what is missing
                base_url = route_provider(provider, "", Endpoint(), environment).base_url
                same = (name for name, value in given.items() if value.rstrip("/") == base_url)
                yield from ((provider, name) for name in same)
