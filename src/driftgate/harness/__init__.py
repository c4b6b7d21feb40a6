"""The part of driftgate that runs inside the user's Python: 3.9 or newer, standard library only."""

import time


def real_seconds() -> float:
    """Read the monotonic clock. A `setup` that freezes time replaces `time.monotonic` too."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)
