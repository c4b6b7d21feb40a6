"""Which jobs reuse the base's model answers, and which leave theirs in the store."""

from functools import cache

from driftgate.baselines.store_view import StoreView
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.recording.answers import StoredAnswers, answers_of, join_answers
from driftgate.gate.settings import now
from driftgate.github.step import Step

# The others call the model for everything, and so notice when it has changed by itself.
REUSING_EVENTS = ("pull_request", "merge_group", "push")


def stored_answers(step: Step, view: StoreView, branch: str, *, reuse: bool) -> StoredAnswers:
    """Give a run the answers of `branch`: always to find causes, and with `reuse` to reuse."""
    read = cache(lambda: view.answers(step.settings.gate, (branch, step.job.default_branch)))
    return StoredAnswers(read, read) if reuse else StoredAnswers(read)


def keep_answers(
    step: Step, view: StoreView, branch: str, bundle: Bundle, *, blessed: bool = False
) -> None:
    """Add the answers of a run at the tip of `branch` to the store. Never pass a pull request's
    bundle, even an accepted one: its code could have written any answer."""
    # In `merge`, the step's inputs and those of the shards may differ.
    settings = step.settings.run, bundle.manifest.settings
    if any(each.reuse == "false" or each.replay or not each.keep_traffic for each in settings):
        return
    run = bundle.run
    gone = {*run.removed, *(case.former_key for case in run.cases)}
    gone -= {case.key for case in run.cases}
    earlier = view.answers(step.settings.gate, (branch,))
    latest = answers_of(bundle, leave_out_blocked=not blessed)
    if data := join_answers([(earlier, None), (latest, None)], without=gone):
        view.store.shared.answers.add(step.settings.gate, branch, step.job.sha, now(), data)
