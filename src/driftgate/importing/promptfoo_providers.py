"""Translates promptfoo's providers into `llm://` agents that send the same requests."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from driftgate.core.diagnostics import Location
from driftgate.core.values import Json, as_text
from driftgate.importing.promptfoo_config import Config, NotCarried, each_text
from driftgate.llm.providers import is_openai_model
from driftgate.spec.prompts import FILE, PLACEHOLDER

_DEFAULT_JUDGE = "gpt-6-luna"
_PREFIXES = {
    **{name: name for name in ("openai", "anthropic", "azure", "bedrock", "ollama")},
    **{name: name for name in ("deepseek", "groq", "mistral", "openrouter")},
    **{"azureopenai": "azure", "google": "gemini", "togetherai": "together_ai"},
}
_OPENAI_COMPATIBLE = {
    "aimlapi": ("https://api.aimlapi.com/v1", "AIML_API_KEY"),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "databricks": ("${env.DATABRICKS_WORKSPACE_URL}/serving-endpoints", "DATABRICKS_TOKEN"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "hyperbolic": ("https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    "litellm": ("${env.LITELLM_API_BASE}", "LITELLM_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
}
"""The address and the key's variable of each provider that `llm://` has no name for."""
_ID = re.compile(r"(?:adaline:)?(\w+):(?:(chat|messages|responses|converse):)?(.+)")
_NO_CHAT = re.compile(
    r"(completion|embeddings?|image|video|audio|realtime|live|assistant|agents?|agentcore|kb"
    r"|moderation|transcription|codex[\w-]*|chatkit|claude-(agent-sdk|code))(:|$)"
)
_REASONS = re.compile(r"(.*/)?(o\d|gpt-[5-9])")
_CLAUDE_TAKES_TEMPERATURE = re.compile(r"claude-(3|4|[a-z]+-4(-[0-6]|-\d{8}|$))")
_SETTINGS = {
    **{key: key for key in ("temperature", "top_p", "stop", "response_format", "reasoning_effort")},
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), "max_tokens"),
    **dict.fromkeys(("maxOutputTokens", "maxTokens", "num_predict"), "max_tokens"),
    **{"topP": "top_p", "stop_sequences": "stop", "apiBaseUrl": "api_base"},
}
_BODY_FIELDS = (
    *("seed", "presence_penalty", "frequency_penalty", "top_k", "thinking", "reasoning"),
    *("tool_choice", "verbosity", "service_tier", "user", "metadata"),
)
_VARIABLE = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_CONFIG_FIX = "if it matters, set it under the agent's `config`"


class Provider(NamedTuple):
    id: str
    written: dict[str, Json]
    location: Location


def providers(config: Config) -> Iterator[Provider]:
    """List a config's providers, in whichever of promptfoo's forms each is written."""
    key = "providers" if config.data.get("providers") else "targets"
    for item, location in config.listed(config.data, key):
        if re.fullmatch(rf"{FILE}.*\.(ya?ml|json)", str(item)):
            try:
                item = config.content(item)
            except NotCarried as reason:
                config.leave_out("this provider", reason, location)
                continue
        for one in item if isinstance(item, list) else [item]:
            yield Provider(*_named(one), location)


def judge_model(written: Json) -> str:
    """Name the model of a grader, which must need no server of its own."""
    if isinstance(written, dict) and written.keys() & {"text", "embedding"}:
        written = written.get("text")
    if not written:
        return _DEFAULT_JUDGE
    name, fields = _named(written)
    model, settings = _model(name)
    if "api_base" in settings or re.search("apiBaseUrl|apiHost", as_text(fields.get("config"))):
        raise NotCarried(f"its grader {name} has a server of its own")
    return model


def llm_agent(config: Config, provider: Provider, overrides: Json) -> dict[str, Json]:
    """Give the agent for a provider, with the `config` of a prompt over its own."""
    model, settings = _model(provider.id)
    own = config.mapping(provider.written.get("config"), provider.location)
    written = own | config.mapping(overrides, provider.location)
    if not written.pop("omitDefaults", None):
        settings = _defaults(provider.id, model, written) | settings
    agent: dict[str, Json] = {"agent": f"llm://{model}"}
    body: dict[str, Json] = {}
    for key, value in written.items():
        location = config.where(own, key) if key in own else provider.location
        if key in _SETTINGS or key in _BODY_FIELDS:
            target = settings if key in _SETTINGS else body
            target[_SETTINGS.get(key, key)] = _with_references(config.with_contents(value))
        elif key == "apiHost":
            path = "" if "azure" in model else "/v1"
            settings["api_base"] = f"https://{_with_references(value)}{path}"
        elif key == "workspaceUrl":
            settings["api_base"] = f"{str(_with_references(value)).rstrip('/')}/serving-endpoints"
        elif key == "passthrough":
            body |= _with_references(config.mapping(value, location))
        elif key == "apiKeyEnvar" or (key == "apiKey" and _VARIABLE.fullmatch(str(value))):
            settings["api_key"] = (
                _with_references(value) if key == "apiKey" else f"${{env.{value}}}"
            )
        elif key == "apiKey":
            config.note("the key is not copied", location, "write it as `api_key: ${env.NAME}`")
        elif key == "instructions":
            agent["system_prompt"] = _with_references(value)
        elif key in ("tools", "functions"):
            agent["tools"] = _tools(config.with_contents(value))
            message = (
                "a call to one of these tools no longer ends the case: the model goes on to answer"
            )
            config.note(message, location, "check calls with `tool_called`")
        else:
            config.note(f"the provider's `{key}` is not carried", location, _CONFIG_FIX)
    if _REASONS.match(model):
        settings.pop("temperature", None)  # as promptfoo does, since these models refuse it
    settings |= {"extra_body": body} if body else {}
    return agent | ({"config": settings} if settings else {})


def _named(written: Json) -> tuple[str, dict[str, Json]]:
    if not isinstance(written, dict):
        return str(written), {}
    name, fields = next(iter(written.items()), ("", None))
    if "id" not in written and isinstance(fields, dict):
        return name, fields
    return str(written.get("id")), written


def _model(provider_id: str) -> tuple[str, dict[str, Json]]:
    """Give driftgate's name for a model, and the settings that lead to it."""
    named = _ID.fullmatch(provider_id)
    if not named or named[1] not in _PREFIXES | _OPENAI_COMPATIBLE or _NO_CHAT.match(named[3]):
        raise NotCarried("`llm://` knows no chat model by that name")
    company, api, model = named[1], named[2], _with_references(named[3])
    if company in _OPENAI_COMPATIBLE:
        address, variable = _OPENAI_COMPATIBLE[company]
        return f"openai/{model}", {"api_base": address, "api_key": f"${{env.{variable}}}"}
    prefix = _PREFIXES[company]
    if prefix == "anthropic" and model.startswith("claude-"):
        return model, {}
    settings = {}
    if prefix in ("openai", "azure") and (api or not _REASONS.match(model)):
        settings["api"] = "responses" if api == "responses" else "chat"
    return model if prefix == "openai" and is_openai_model(model) else f"{prefix}/{model}", settings


def _defaults(provider_id: str, model: str, written: dict[str, Json]) -> dict[str, Json]:
    """Give what promptfoo sends when its config says nothing."""
    if provider_id.startswith("anthropic:"):
        is_warm = written.keys() & {"thinking", "top_p"}
        cold = {"temperature": 0} if _CLAUDE_TAKES_TEMPERATURE.match(model) and not is_warm else {}
        return {"max_tokens": 2048 if "thinking" in written else 1024} | cold
    has_own = provider_id.startswith(("bedrock:", "google:", "ollama:")) or _REASONS.match(model)
    return {} if has_own else {"temperature": 0, "max_tokens": 1024}


def _tools(written: Json) -> list[dict[str, Json]]:
    """List the functions in any provider's form of `tools`."""
    if isinstance(written, list):
        return [tool for one in written for tool in _tools(one)]
    fields = written if isinstance(written, dict) else {}
    for key in fields.keys() & {"function", "functionDeclarations", "function_declarations"}:
        return _tools(fields[key])
    if "name" not in fields or fields.get("type", "function") not in ("function", "custom"):
        raise NotCarried("one of its tools is no plain function")
    fields = {"parameters": fields.get("input_schema"), **fields}
    kept = {key: fields[key] for key in ("name", "description", "parameters") if fields.get(key)}
    return [_with_references(kept)]


def _with_references(value: Json) -> Json:
    """Spell `{{env.X}}` and `{{x}}` in a setting as a suite does."""
    return each_text(
        value, lambda text: PLACEHOLDER.sub(r"${user.\1}", _VARIABLE.sub(r"${env.\1}", text))
    )
