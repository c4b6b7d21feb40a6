"""A user who answers the agent back: a model with a goal, or a function."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json, as_text
from driftgate.core.wording import clip
from driftgate.harness.messages import Target
from driftgate.llm.thinking import after_thinking
from driftgate.llm.turns import LLMError, Message, Request
from driftgate.results.snapshot import SimulatedUser
from driftgate.results.transcript import USER_NODE
from driftgate.runner.model_calls import in_live_order
from driftgate.runner.runtime import Runtime

END = "[END]"
# With the markup around it, and as small models mistype it.
_END = re.compile(r"""["*`]*(?:(?i:\[end\])|\[END\b|\AEND\W*\Z)["*`.]*""")
_ROLE = f"""\
You are playing a person who is chatting with an agent. You are the one who wants something.

Your goal:
{{goal}}

Write only your next message, in a sentence or two, as that person would type it.
Start with what you want, and give a detail only when you are asked for it.
Do not make up details that the goal does not give, and do not quote the goal.
When the goal is met, or clearly cannot be, write {END} and nothing else."""
# Without a reminder in every turn, a small model answers as the assistant it was trained to be.
_CUE = f"""\
The agent says: {{reply}}

What do you say to the agent? If you need nothing more, write only {END}."""
_FIRST_CUE = "The chat opens. Tell the agent what you want, in the first person."


class UserMove(NamedTuple):
    """A user's move. Without a text, the user has left."""

    text: str = ""
    is_last: bool = False
    """The user leaves once the agent has replied."""


class UserFailure(Exception):
    """The user gave no next message. One that is `lost` was an outage."""

    def __init__(self, message: str, *, lost: bool = False) -> None:
        super().__init__(f"the simulated user failed: {message}")
        self.lost = lost


@dataclass
class UserSimulator:
    """Plays the user in one try. Its calls are filed under a node of their own."""

    user: SimulatedUser
    runtime: Runtime
    folder: str
    offered: Mapping[str, Json]
    """What a function may name, beside `messages`."""
    log: str = ""

    def answer(self, messages: Sequence[dict[str, Json]], timeout_s: float) -> UserMove:
        """Give what the user says next. Raises UserFailure."""
        if timeout_s <= 0:
            raise UserFailure("the conversation used up the case's time; raise `--timeout`")
        if self.user.function:
            said = self._call(self.user.function, messages, timeout_s)
        else:
            said = self._ask(self.user.model or "", messages, timeout_s)
        if not (said.text or messages):
            raise UserFailure("it left before its first message", lost=not self.user.function)
        return said

    def _ask(self, model: str, messages: Sequence[dict[str, Json]], timeout_s: float) -> UserMove:
        # The model writes the user's side, so the roles are the other way round.
        history = (
            Message("assistant", one["content"])
            if one["role"] == "user"
            else Message("user", _CUE.format(reply=one["content"]))
            for one in messages
        )
        role = Message("system", _ROLE.format(goal=self.user.goal))
        request = Request(model, (role, Message("user", _FIRST_CUE), *history))
        try:
            result = self.runtime.session.turn(request, timeout_s=timeout_s, node=USER_NODE)
        except LLMError as error:
            raise UserFailure(str(error), lost=error.is_outage) from error
        text, *after_end = _END.split(after_thinking(result.text), maxsplit=1)
        if result.ending != "finished" or not (text.strip() or after_end):
            raise UserFailure(result.shortfall or "the model gave no message", lost=True)
        # "Yes, book it. [END]" must still reach the agent.
        return UserMove(text.strip(), is_last=bool(after_end))

    def _call(
        self, function: str, messages: Sequence[dict[str, Json]], timeout_s: float
    ) -> UserMove:
        session = self.runtime.session
        earlier = len(session.calls)
        result = self.runtime.workers.call(
            Target("function", function, self.folder),
            {},
            optional={**self.offered, "goal": self.user.goal, "messages": list(messages)},
            session=session,
            timeout_s=timeout_s,
            node=USER_NODE,
        )
        self.log += result.log
        for last in in_live_order(session.calls[earlier:])[-1:]:
            if last.error:
                message = f"the last model call of {function} failed: {last.error}"
                raise UserFailure(message, lost=last.outage)
        if result.error:
            raise UserFailure(f"{function}: {_with_place(result.error)}")
        if result.value is None or (isinstance(result.value, str) and result.value.strip()):
            return UserMove(result.value or "")
        returned = clip(as_text(result.value), 80).strip() or "an empty text"
        raise UserFailure(f"{function} returned {returned}; return a message, or None to end")


def _with_place(error: Diagnostic) -> str:
    return f"{error.message} (at {error.location})" if error.location else error.message
