"""The gateway, where every call to a model or remote agent is metered, recorded or replayed.

Start at `exchange.py`, which takes one call from start to end.
"""

from driftgate.llm.gateway.call_log import Sources
from driftgate.llm.gateway.metered import Metered
from driftgate.llm.gateway.session import Gateway, Session

__all__ = ["Gateway", "Metered", "Session", "Sources"]
