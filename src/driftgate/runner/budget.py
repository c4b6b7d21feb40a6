"""What a run has spent, against the workflow's budget and its nodes'."""

from threading import Lock

from driftgate.checks.bounds import over_budget
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import dollars
from driftgate.runner.task import NodeFailure, NodeTask
from driftgate.spec.workflow import Workflow

_SET_A_PRICE = (
    "set the node's `config.price`: USD per million `input` and `output` tokens, "
    "both 0 if it calls no model"
)


class BudgetTracker:
    def __init__(self, workflow: Workflow) -> None:
        self._budget = workflow.budget
        self._location = workflow.budget_location
        self._lock = Lock()
        self._spent = 0.0
        self._unpriced: str | None = None
        self._gap: str | None = None
        self.warnings: list[Diagnostic] = []

    @property
    def only_warns(self) -> bool:
        return self._budget is not None and self._budget.policy == "warn"

    @property
    def overspent(self) -> bool:
        return self._budget is not None and over_budget(self._spent, self._budget.max_cost)

    @property
    def stopped(self) -> bool:
        return not self.only_warns and self.breach() is not None

    def breach(self) -> Diagnostic | None:
        """Say why the run is not known to be within the workflow's budget, if it is not."""
        if self._budget and self.overspent:
            message = f"the run {_overspending(self._spent, self._budget.max_cost)}"
            return Diagnostic(message, self._location, "spend less, or raise `max_cost`")
        if self._budget and self._unpriced:
            message = f'the budget cannot be checked: the cost of "{self._unpriced}" is unknown'
            return Diagnostic(message, self._location, _how_to_know(self._gap))
        return None

    def charge(self, task: NodeTask, cost: float | None, gap: str | None) -> NodeFailure | None:
        """Add a node's cost, and return a failure if that breaks the node's own budget."""
        with self._lock:
            self._spent += cost or 0.0
            if cost is None and self._unpriced is None:
                self._unpriced, self._gap = task.id, gap
        budget = task.node.settings.budget
        if budget is None or (cost is not None and not over_budget(cost, budget.max_cost)):
            return None
        if cost is None:
            message, fix = "its cost is unknown, so its budget cannot be checked", _how_to_know(gap)
        else:
            message = f"it {_overspending(cost, budget.max_cost)}"
            fix = "spend less, or raise its `budget`"
        if self.only_warns:
            self.warnings.append(
                Diagnostic(f'node "{task.id}": {message}', task.node.location, fix)
            )
            return None
        return NodeFailure(message, fix=fix)


def _how_to_know(gap: str | None) -> str:
    return f"let every model call be seen: {gap}" if gap else _SET_A_PRICE


def _overspending(spent: float, limit: float) -> str:
    return f"spent {dollars(spent)}, over its budget of {dollars(limit)}"
