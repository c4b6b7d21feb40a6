"""A run's settings, and how the command line and the Action read them from text."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args, get_origin

from driftgate.core.diagnostics import no_verdict
from driftgate.core.limits import MAX_SAMPLES
from driftgate.core.patterns import PatternError, compile_regex
from driftgate.core.redaction import Redactor
from driftgate.results.codec import added
from driftgate.results.run import Shard

DEFAULT_STORE = ".driftgate/driftgate.db"
PER_SHARD = "may differ between the shards of one run"


@dataclass(frozen=True)
class Number:
    """Reads a number within bounds."""

    kind: type[int] | type[float]
    expected: str
    least: float
    most: float = sys.float_info.max

    def __call__(self, text: str) -> float:
        with suppress(ValueError):
            if self.least <= (number := self.kind(text)) <= self.most:
                return number
        raise ValueError(self.expected)


def parse_shard(text: str) -> Shard:
    """Read `I/N`."""
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise no_verdict(
            f"the shard {text!r} is not I/N with I from 1 to N", fix="write it as in 2/4"
        )
    return Shard(int(match[1]), int(match[2]))


def split_words(text: str, origin: str | None = None) -> tuple[str, ...]:
    """Split at spaces, commas and line ends. Quotes keep a name with those in one piece."""
    words = shlex.shlex(text, posix=True)
    words.whitespace += ",\N{NO-BREAK SPACE}"
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return tuple(filter(None, words))
    except ValueError:
        expected = "a closing quote, or put the name in the other kind of quotes"
        if origin is None:  # a setting, which its door names
            raise ValueError(expected) from None
        message = f"{origin} has a quote that is not closed: {text}"
        raise no_verdict(message, fix=f"give {expected}") from None


def parse_hosts(text: str) -> tuple[str, ...]:
    """Read hosts, each with or without a port. A URL stands for its host and port."""
    hosts = [word.split("://")[-1].partition("/")[0].lower() for word in split_words(text)]
    if not all(re.fullmatch(r"([\w.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", host) for host in hosts):
        raise ValueError("a host, such as orders.example.com or localhost:8000")
    return tuple(hosts)


def parse_swaps(text: str) -> tuple[str, ...]:
    """Read pairs of models, each as OLD=NEW."""
    swaps = split_words(re.sub(r"\s*=\s*", "=", text).replace("llm://", ""))
    if not all(re.fullmatch(r"[^=]+=[^=]+", swap) for swap in swaps):
        raise ValueError("the model that the agent names and the one to call, as OLD=NEW")
    return swaps


def parse_patterns(text: str) -> tuple[str, ...]:
    """Read regular expressions, one on each line."""
    patterns = tuple(filter(None, map(str.strip, text.splitlines())))
    try:
        for pattern in patterns:
            compile_regex(pattern)
    except PatternError as error:
        raise ValueError(f"a regular expression ({error})") from None
    return patterns


def choose(text: str, choices: tuple[str, ...]) -> str:
    """Read one of `choices`, in capitals or not."""
    if text.lower() not in choices:
        raise ValueError(f"one of {', '.join(choices)}")
    return text.lower()


COUNT = Number(int, "a whole number above 0", 1, 10**9 - 1)
_SAMPLES = Number(int, f"a whole number from 1 to {MAX_SAMPLES}", 1, MAX_SAMPLES)
FRACTION = Number(float, "a number from 0 to 1", 0, 1)
_SECONDS = Number(float, "a finite number of seconds above 0", sys.float_info.min)
NOT_NEGATIVE = Number(float, "a finite number, 0 or more", 0)


@dataclass(frozen=True)
class RunSettings:
    """What a run was asked to do. A bundle keeps it, so a new field needs a default.

    A field's annotation may hold the function that reads it from text. `merge` refuses shards
    that differ in any field that is not marked PER_SHARD.
    """

    # `merge` compares the cases that these two select.
    paths: Annotated[tuple[str, ...], split_words, PER_SHARD] = ("evals",)
    cases: Annotated[tuple[str, ...], split_words, PER_SHARD] = ()
    parallel: Annotated[int, COUNT, PER_SHARD] = 1
    timeout_s: Annotated[float, _SECONDS, PER_SHARD] = 600
    strict_baseline: bool = False
    regression_threshold: Annotated[float, FRACTION] = 0
    weakened: Literal["warn", "fail"] = "fail"
    replay: Annotated[str | None, PER_SHARD] = None
    record: Annotated[str | None, PER_SHARD] = None
    keep_traffic: Annotated[bool, PER_SHARD] = False
    shard: Annotated[Shard | None, parse_shard, PER_SHARD] = None
    python: Annotated[str | None, PER_SHARD] = None
    install: Annotated[str | None, PER_SHARD] = None
    a2a_gateway: Annotated[str | None, PER_SHARD] = None
    tags: Annotated[tuple[str, ...], split_words] = added(())
    reuse: Literal["false", "auto", "true"] = added("false")
    max_cost: Annotated[float | None, NOT_NEGATIVE, PER_SHARD] = added(None)
    record_hosts: Annotated[tuple[str, ...], parse_hosts] = added(())
    volatile: Annotated[tuple[str, ...], parse_patterns] = added(())
    stop_early: bool = added(False)
    samples: Annotated[int | None, _SAMPLES] = added(None)
    models: Annotated[tuple[str, ...], parse_swaps] = added(())
    """Each is OLD=NEW."""

    @property
    def overrides(self) -> tuple[str, ...]:
        """The flags that make a run differ from its suites, so that it cannot be blessed."""
        samples = [f"--samples {self.samples}"] if self.samples else []
        return (*samples, *(f"--model {swap}" for swap in self.models))

    @property
    def stops_early(self) -> bool:
        """A shard cannot see how its suite stands, and a fixture holds every sample."""
        return self.stop_early and not (self.shard or self.record or self.replay)

    @property
    def is_narrowed(self) -> bool:
        """Whether only some cases were asked for, so that no whole suite can be checked."""
        return bool(self.cases or self.tags)

    def shared_by_shards(self) -> dict[str, object]:
        """Return the settings that all shards of a run must have in common, by name."""
        hints = RunSettings.__annotations__
        return {
            name: getattr(self, name) for name in hints if PER_SHARD not in get_args(hints[name])
        }


def parse_setting(model: type, name: str, text: str) -> Any:
    """Read the text given for a field of `model`. A ValueError says what to give instead."""
    hint = model.__annotations__[name]
    kind, *marks = get_args(hint) if hasattr(hint, "__metadata__") else (hint,)
    if parse := next(filter(callable, marks), None):
        return parse(text)
    if kind is bool:
        return choose(text, ("true", "false")) == "true"
    return choose(text, get_args(kind)) if get_origin(kind) is Literal else text


@dataclass(frozen=True)
class Host:
    """This process: its environment, its secrets and its log. `gate/host.py` builds it."""

    environment: Mapping[str, str] = field(repr=False)
    redactor: Redactor
    announce: Callable[[str], None]
    """Tells the person something that is not a result."""


def now() -> str:
    """Return the time in UTC, at a fixed width so that times sort as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")
