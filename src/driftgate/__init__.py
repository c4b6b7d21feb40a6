"""driftgate: a regression gate for LLM agents."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftgate.harness.blocks.api import Harness, LLMError, TurnResult, evaluate

__all__ = ["Harness", "LLMError", "TurnResult", "evaluate"]
__version__ = "0.3.0"


def __getattr__(name: str) -> object:
    """The harness loads when a script asks for it, so the command line starts without it."""
    if name not in __all__:
        raise AttributeError(f"module 'driftgate' has no attribute {name!r}")
    from driftgate.harness.blocks import api

    return getattr(api, name)
