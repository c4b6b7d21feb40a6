"""`--model OLD=NEW`: an agent's calls for one model go to another of the same provider."""

import json
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import quote

from driftgate.core.values import Json
from driftgate.llm.gateway.transport import HttpCall
from driftgate.llm.providers import provider_of


class ModelSwaps:
    """The swaps of one run, and the models that its agents asked for."""

    def __init__(self, swaps: Iterable[str] = ()) -> None:
        pairs = (swap.partition("=") for swap in swaps)
        self._new = {_bare(old): _bare(new) for old, _, new in pairs}
        self.asked: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._new)

    @property
    def unused(self) -> list[str]:
        """The models to be swapped that no agent asked for."""
        return [old for old in self._new if old not in self.asked]

    def of_model(self, model: str) -> str:
        """Give the model that is called in place of one, with the same provider in front."""
        bare = _bare(model)
        self.asked.add(bare)
        return model.removesuffix(bare) + self._new[bare] if bare in self._new else model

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


def _bare(model: str) -> str:
    """Take the provider's name off the front of a model's."""
    prefix, _, rest = model.partition("/")
    return rest if rest and prefix.removesuffix("_chat") == provider_of(model) else model
