"""`--model OLD=NEW`: an agent's calls for one model go to another of the same provider."""

import json
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import quote

from driftgate.core.diagnostics import Diagnostic, no_verdict
from driftgate.core.values import Json
from driftgate.core.wording import listed
from driftgate.llm.gateway.transport import HttpCall
from driftgate.llm.prices import Tokens
from driftgate.llm.providers import PROVIDERS, is_openai_model, provider_at, provider_of
from driftgate.llm.reading import Pricing
from driftgate.llm.replay.turn import Turn
from driftgate.llm.turns import Endpoint, Price


class ModelSwaps:
    """The swaps of one run, and the models that its agents asked for."""

    def __init__(self, swaps: Iterable[str] = ()) -> None:
        """Raises NoVerdict for a swap that would take a call to another provider."""
        self._new: dict[str, str] = {}
        self._whole: dict[str, str] = {}
        """For a router, whose models' names start with their makers'."""
        self._asked: set[str] = set()
        for old, _, new in (swap.partition("=") for swap in swaps):
            if len(set(filter(None, map(_maker, (old, new))))) > 1:
                raise no_verdict(
                    f"--model {old}={new} names models of two providers, whose APIs differ",
                    fix="change the agent's client or its `llm://` address instead",
                )
            self._new[_bare(old)] = _bare(new)
            if "/" in old and "/" in new:
                self._whole[old] = new

    def __bool__(self) -> bool:
        return bool(self._new)

    def unused(self) -> list[Diagnostic]:
        """Name each model to be swapped that no call asked for: its run tested the old agent."""
        asked = f"it asked for {listed(sorted(self._asked))}" if self._asked else "none was seen"
        message = "--model changed nothing, as no call of the agent asked for {}"
        fix = f"give the name that its calls use: {asked}"
        unused = (old for old in self._new if old not in self._asked)
        return [Diagnostic(message.format(old), fix=fix) for old in unused]

    def cost_of(self, turn: Turn) -> float | None:
        """Estimate what a recorded call would cost, with the same tokens and share of the cache."""
        usage, model = turn.result.usage, self.of_model(turn.request.model)
        if model == turn.request.model:
            return usage.cost
        host = provider_at(f"https://{turn.origin.host}") if turn.origin else None
        likely = [host or PROVIDERS[provider_of(model)], *(() if host else PROVIDERS.values())]
        lists = [each.price_list for each in likely if each is likely[0] or each.name != "ollama"]
        tokens = Tokens(usage.input_tokens, usage.output_tokens)
        in_full = Pricing(model, lists).cost(tokens, [_bare(model)], ())
        paid = usage.cost / (usage.cost + usage.cache_saving) if usage.cost else 1
        return in_full and in_full * paid

    def is_new(self, model: str) -> bool:
        """Say whether a model stands in for another, so that the suite's price is not its own."""
        return any(map(model.endswith, self._new.values()))

    def of_own_call(self, model: str, endpoint: Endpoint) -> tuple[str, Endpoint]:
        """Swap the model of a call that driftgate writes. A free server stays free."""
        model = self.of_model(model)
        keeps_price = not self.is_new(model) or endpoint.price == Price(0, 0)
        return model, endpoint if keeps_price else replace(endpoint, price=None)

    def of_model(self, model: str) -> str:
        """Give the model that is called in place of one, with the same provider in front."""
        bare = _bare(model)
        self._asked.add(bare)
        for name, swaps in ((model, self._whole), (bare, self._whole), (bare, self._new)):
            if name in swaps:
                self._asked.add(_bare(name))
                return model.removesuffix(name) + swaps[name]
        return model

    def of_request(self, request: HttpCall, body: Json, model: str) -> tuple[HttpCall, Json]:
        """Swap the model of an SDK's request, which names it in its body, its path or both."""
        if (new := self.of_model(model)) == model:
            return request, body
        if isinstance(body, dict) and body.get("model") == model:
            body = {**body, "model": new}
            request = replace(request, content=json.dumps(body).encode())
        url, mark, query = request.url.partition("?")
        for written, other in ((quote(model, safe=""), quote(new, safe="")), (model, new)):
            before, found, after = url.rpartition(f"/{written}")
            if found and before.count("/") > 2 and after[:1] in ("/", ":", "%"):
                return replace(request, url=f"{before}/{other}{after}{mark}{query}"), body
        return request, body


def _maker(model: str) -> str | None:
    """Name the provider of a model whose name tells it, with no prefix that a router would read."""
    if "/" in model:
        return None
    if is_openai_model(model):
        return "openai"
    return next((name for name in ("claude", "gemini") if model.startswith(f"{name}-")), None)


def _bare(model: str) -> str:
    """Take the provider's name off the front of a model's."""
    prefix, _, rest = model.partition("/")
    return rest if rest and prefix.removesuffix("_chat") == provider_of(model) else model
