"""What one try needs of the pool, and the slot and workers that it holds until it ends."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from driftgate.llm.proxy.job import WorkerAddress
    from driftgate.runner.workers.server import Server
    from driftgate.runner.workers.worker import WorkerProcess


class Needs(NamedTuple):
    """What a try needs of the pool."""

    functions: tuple[str, ...] = ()
    """Its agents, tools, `setup` and `state`, which are imported together."""
    checks: tuple[str, ...] = ()
    world: Literal["none", "shared", "isolated"] = "none"
    """Tries with a `shared` world take turns in slot 1. With an `isolated` one, each slot imports
    the user's modules for itself, so that they may read its number."""
    folders: tuple[str, ...] = ()
    """Where all of them are looked for, if their own folders differ. They then share modules."""


NO_NEEDS = Needs()


class Imports(NamedTuple):
    """What a worker has imported before its first job."""

    folder: str
    functions: frozenset[str]
    slot: int | None
    """Set if the modules may have read it."""


@dataclass(eq=False)
class Worker:
    process: "WorkerProcess"
    address: "WorkerAddress"
    imports: Imports | None
    """None for one that was started for a script's block, which imports afresh."""
    running: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class Lease:
    """The slot and the workers of one try. No other try uses them until it ends."""

    needs: Needs = NO_NEEDS
    slot: int | None = None
    workers: list[Worker] = field(default_factory=list)
    worker_of: dict[str | None, Worker] = field(default_factory=dict)
    """By node, so that each turn of a conversation finds what the last one left."""
    server: "Server | None" = None
    restart: Callable[[], bool] = lambda: False
    """Replaces the server, and runs `setup` again for the new one. False if that failed."""

    @property
    def port(self) -> int | None:
        """What `${port}` stands for."""
        return self.server.port if self.server else None
