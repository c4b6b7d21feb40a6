"""Which server a model's name leads to, and with whose key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from driftgate.clients.http import host_of
from driftgate.llm.aws import REGION_VARIABLES, AwsAccount, find_region
from driftgate.llm.turns import Endpoint, LLMError


class Provider(NamedTuple):
    name: str
    base_url: str
    """Empty when each customer or region has its own."""
    variable_prefix: str
    price_list: str
    """Its id in genai-prices."""
    api: str = "openai"
    """The `api` of its wire format."""
    other_key_variables: tuple[str, ...] = ()
    sdk_url_variables: tuple[str, ...] = ()
    hosts: str = ""
    """A pattern for its hosts, when `base_url` does not name the only one."""

    @property
    def key_variables(self) -> tuple[str, ...]:
        return (f"{self.variable_prefix}_API_KEY", *self.other_key_variables)

    @property
    def base_url_variables(self) -> tuple[str, ...]:
        prefix = self.variable_prefix
        return (*self.sdk_url_variables, f"{prefix}_BASE_URL", f"{prefix}_API_BASE")


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            "https://api.openai.com/v1",
            "OPENAI",
            "openai",
            hosts=r"\w+\.api\.openai\.com",
        ),
        Provider(
            "anthropic",
            "https://api.anthropic.com",
            "ANTHROPIC",
            "anthropic",
            api="anthropic",
            other_key_variables=("ANTHROPIC_AUTH_TOKEN",),
        ),
        Provider(
            "gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI", "google"
        ),
        Provider("groq", "https://api.groq.com/openai/v1", "GROQ", "groq"),
        Provider("mistral", "https://api.mistral.ai/v1", "MISTRAL", "mistral"),
        Provider("deepseek", "https://api.deepseek.com", "DEEPSEEK", "deepseek"),
        Provider("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER", "openrouter"),
        Provider("together_ai", "https://api.together.xyz/v1", "TOGETHER", "together"),
        Provider(
            "azure",
            "",
            "AZURE_OPENAI",
            "azure",
            other_key_variables=("AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
            sdk_url_variables=("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
            hosts=r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)",
        ),
        Provider(
            "bedrock",
            "",
            "BEDROCK",
            "aws",
            api="bedrock",
            other_key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
            sdk_url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL"),
            hosts=r"bedrock(-agent)?-(runtime|mantle)(-fips)?\.[\w-]+\.(amazonaws\.com|api\.aws)",
        ),
        Provider(
            "google",
            "https://generativelanguage.googleapis.com",
            "GOOGLE",
            "google",
            api="google",
            other_key_variables=("GEMINI_API_KEY",),
            sdk_url_variables=("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
            hosts=r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com",
        ),
        Provider("ollama", "http://localhost:11434/v1", "OLLAMA", "ollama"),
    )
}
# `google/gemma-3` is a model's own name at many servers.
_PREFIXES = tuple(name for name in PROVIDERS if name != "google")
_KNOWN_MODEL = re.compile(r"claude-|gpt-|chatgpt-|o\d|text-embedding-|ft:gpt-")
_AZURE_VERSION_VARIABLES = ("OPENAI_API_VERSION", "AZURE_API_VERSION", "AZURE_OPENAI_API_VERSION")
# An `api_base` is often pasted with the path of a call.
_CALL_PATHS = {
    "openai": r"/(chat/completions|responses)$",
    "anthropic": r"(/v1)?(/messages)?$",
    "bedrock": r"/converse$",
}
SDK_KEY = "the SDK client's api_key"


@dataclass(frozen=True)
class Route:
    """Where a call goes, and with which key."""

    provider: Provider
    model: str
    """As the provider names it."""
    base_url: str
    key: str | None = field(repr=False)
    key_source: str
    """Where the user sets the key."""
    host: Provider | None
    """The provider whose own host the URL names."""
    query: str = field(default="", repr=False)
    aws: AwsAccount | None = None

    def url(self, path: str) -> str:
        joint = "&" if "?" in path else "?"
        return f"{self.base_url}{path}{joint}{self.query}" if self.query else self.base_url + path

    def with_sdk_key(self, header: str) -> "Route":
        """Take the key that an SDK sent, so that a refusal names the right one."""
        key = header.removeprefix("Bearer").strip()
        return self if key in ("", self.key) else replace(self, key=key, key_source=SDK_KEY)

    @property
    def price_list(self) -> str:
        return (self.host or self.provider).price_list

    @property
    def redirected(self) -> bool:
        return self.host is not self.provider

    @property
    def is_azure(self) -> bool:
        return "azure" in (self.provider.name, self.price_list) or "api-version=" in self.query

    @property
    def lacks_key(self) -> bool:
        """Whether a provider's host has no key. A user's own server may need none."""
        needs_one = self.host is not None and self.host.name != "ollama" and self.aws is None
        return self.key is None and needs_one


def provider_of(model: str) -> str:
    """Name the provider that a model's name leads to, which is OpenAI unless it says otherwise."""
    prefix = model.partition("/")[0].removesuffix("_chat")
    if "/" in model and prefix in _PREFIXES:
        return prefix
    return "anthropic" if model.startswith("claude-") else "openai"


def is_openai_model(model: str) -> bool:
    """Tell a model that OpenAI serves from one such as `openai/qwen3-8b`, which has its API."""
    name = model.removeprefix("openai/")
    return bool(_KNOWN_MODEL.match(name)) and not name.startswith(("claude-", "gpt-oss"))


def provider_at(url: str) -> Provider | None:
    """Find the provider whose own host a URL names."""
    host = host_of(url)
    if host in _HOSTS or not host[-1:].isalpha():  # A port, or an IP address.
        return _HOSTS.get(host)
    return next(
        (one for one in PROVIDERS.values() if one.hosts and re.fullmatch(one.hosts, host)), None
    )


def route_model(model: str, endpoint: Endpoint, environment: Mapping[str, str]) -> Route:
    """Find the server and the key for a model's name. Raises LLMError for an unknown one."""
    provider = PROVIDERS[provider_of(model)]
    if _is_for_a_router(provider, endpoint, environment):
        return route_provider(PROVIDERS["openai"], model, endpoint, environment)
    if model.startswith((f"{provider.name}/", f"{provider.name}_chat/")):
        return route_provider(provider, model.partition("/")[2], endpoint, environment)
    if _KNOWN_MODEL.match(model):
        return route_provider(provider, model, endpoint, environment)
    if endpoint.api_base:
        # Nothing says that this server is OpenAI's, so it does not get that key.
        others = {name: value for name, value in environment.items() if name != "OPENAI_API_KEY"}
        return route_provider(provider, model, endpoint, others)
    if _redirect(provider, environment):
        return route_provider(provider, model, endpoint, environment)
    raise LLMError(
        "validation",
        f"no provider is known for the model {model!r}; start its name with one of "
        f"{', '.join(f'{name}/' for name in _PREFIXES)}, or set OPENAI_BASE_URL to its server",
    )


def route_provider(
    provider: Provider, model: str, endpoint: Endpoint, environment: Mapping[str, str]
) -> Route:
    """Find the server and the key for a call to a known provider. Raises LLMError."""
    given = endpoint.api_base or _redirect(provider, environment) or provider.base_url
    base_url, _, query = given.strip().partition("?")
    base_url = base_url.rstrip("/")
    if provider.name == "ollama" and not base_url.endswith("/v1"):
        base_url += "/v1"
    elif endpoint.api_base or provider.name == "azure":
        base_url = re.sub(_CALL_PATHS.get(provider.api, "$"), "", base_url)
    host = provider_at(base_url)
    owner = host if host and endpoint.api_base else provider
    # Azure's address has always worked with the key of the provider in the model's name.
    variables = owner.key_variables + (provider.key_variables if owner.name == "azure" else ())
    variable = next((name for name in variables if environment.get(name, "").strip()), variables[0])
    key = (endpoint.api_key or environment.get(variable, "")).strip() or None
    in_config = endpoint.api_key or (endpoint.api_base and not key and not host)
    source = "the api_key setting" if in_config else variable
    route = Route(provider, model, base_url, key, source, host, query)
    if provider.name == "azure":
        return _at_azure(route, environment)
    return _at_bedrock(route, environment) if provider.name == "bedrock" else route


def _at_azure(route: Route, environment: Mapping[str, str]) -> Route:
    if not route.base_url:
        fix = "set AZURE_OPENAI_ENDPOINT to https://RESOURCE.openai.azure.com"
        raise LLMError("validation", f"the address of azure/{route.model} is not known; {fix}")
    version = _first(_AZURE_VERSION_VARIABLES, environment)
    if route.query or not version or route.base_url.endswith("/v1"):
        return route
    return replace(route, query=f"api-version={version.strip()}")


def _at_bedrock(route: Route, environment: Mapping[str, str]) -> Route:
    in_host = re.search(r"bedrock-runtime(?:-fips)?\.([\w-]+)\.", route.base_url)
    region = in_host[1] if in_host else find_region(environment)
    if not region:
        message = f"the region of bedrock/{route.model} is not known; set AWS_REGION"
        raise LLMError("validation", message)
    url = route.base_url or environment.get("AWS_ENDPOINT_URL", "").rstrip("/")
    url = url or f"https://bedrock-runtime.{region}.amazonaws.com"
    source = route.key_source if route.key else "the AWS credentials"
    account = AwsAccount(region, environment)
    return replace(route, base_url=url, host=provider_at(url), key_source=source, aws=account)


def _is_for_a_router(
    provider: Provider, endpoint: Endpoint, environment: Mapping[str, str]
) -> bool:
    """Say whether `azure/…` or `bedrock/…` is meant whole, for a router such as LiteLLM's."""
    if provider.base_url or endpoint.api_base or _redirect(provider, environment):
        return False
    has_region = provider.name == "bedrock" and _first(REGION_VARIABLES, environment)
    return not has_region and bool(_redirect(PROVIDERS["openai"], environment))


def _redirect(provider: Provider, environment: Mapping[str, str]) -> str | None:
    return _first(provider.base_url_variables, environment)


def _first(variables: tuple[str, ...], environment: Mapping[str, str]) -> str | None:
    return next(filter(None, map(environment.get, variables)), None)


_HOSTS = {host_of(one.base_url): one for one in reversed(PROVIDERS.values()) if one.base_url}
