"""`dataclasses.replace` for the path of one case, where the library's took a twentieth of a run."""

import dataclasses
from typing import TYPE_CHECKING, Any

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace  # so that mypy checks the names of the fields
else:

    def replace(value: Any, /, **changes: Any) -> Any:
        """Copy a dataclass with some fields changed, without setting each one anew."""
        kind, held = type(value), vars(value)
        # Anything beyond its fields was computed from them, and must be computed again.
        if len(held) != len(kind.__dataclass_fields__) or hasattr(kind, "__post_init__"):
            return dataclasses.replace(value, **changes)
        copy = object.__new__(kind)
        vars(copy).update(held, **changes)
        return copy
