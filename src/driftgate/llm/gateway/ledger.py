"""Adding up a run's calls, and stopping them at --max-cost."""

import threading

from driftgate.core.diagnostics import Diagnostic
from driftgate.results.spending import Spending


class Ledger:
    """What a run has spent so far. Thread-safe."""

    def __init__(self, max_cost: float | None = None) -> None:
        self.total = Spending()
        self._max_cost = max_cost
        self._unpriced: str | None = None
        self._lock = threading.Lock()

    def add(self, spending: Spending, what: str) -> None:
        """Count a call. `what` names it, should its price be unknown."""
        with self._lock:
            self.total += spending
            if spending.spent is None:
                self._unpriced = self._unpriced or what

    @property
    def unknown_price(self) -> Diagnostic | None:
        """Why the limit cannot be kept, if there is one and a price is unknown."""
        if self._max_cost is None or self._unpriced is None:
            return None
        return Diagnostic(
            f"--max-cost cannot be kept, as the cost of {self._unpriced} is unknown",
            fix="set `config.price` on an llm:// node, or run without --max-cost",
        )

    @property
    def refusal(self) -> Diagnostic | None:
        """Why no more calls may start, if that is so."""
        spent = self.total.spent
        if self._max_cost is None or spent is None or spent < self._max_cost:
            return self.unknown_price
        return Diagnostic(
            f"the run stopped at --max-cost {self._max_cost:g}, having spent ${spent:.6g}",
            fix="raise the limit, run fewer cases, or pay only for what changed with --reuse",
        )
