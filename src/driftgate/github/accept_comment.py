"""`/driftgate accept` in a comment: who may ask, and handing the request to the base branch."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.core.wording import clip
from driftgate.gate.settings import split_words
from driftgate.github.api.repository import Pull
from driftgate.github.next_commands import ACCEPT
from driftgate.github.publish import warning_on_failure
from driftgate.github.step import Step, StepResult, succeeded
from driftgate.report.escaping import markdown_advice, markdown_text
from driftgate.report.formats import one_line

_COMMAND = re.compile(rf"{ACCEPT}\b:?(.*)", re.IGNORECASE)
_REQUESTED_BY = re.compile(r"requested by (\S+) at (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)")
_SHA = re.compile(r"[0-9a-f]{7,64}")
_MOST_REASON_CHARACTERS = 500
_MOST_ANSWER_CHARACTERS = 2000


def request_acceptance(step: Step) -> StepResult:
    """Check a comment's request and start the bless workflow: a comment's job cannot save."""
    event = step.job.event
    issue, comment = event["issue"], event["comment"]
    first_line, _, why = (comment["body"] or "").strip().partition("\n")
    command = _COMMAND.fullmatch(first_line.strip())
    if not (command and issue.get("pull_request") and event.get("action") == "created"):
        return _notice("This is no new request to accept a pull request.")

    user, pull = comment["user"]["login"], step.github.pull(issue["number"])
    with posting_refusals(step, pull.number):
        if not step.github.can_write(user):
            raise no_verdict(f"accepting takes write access, which {user} does not have")
        sha, *cases = split_words(command[1].replace("`", ""), "the comment") or [""]
        if not sha:
            raise no_verdict(
                "the comment does not say which commit was reviewed",
                fix=f"comment `{ACCEPT} {pull.head_sha}`",
            )
        refuse_unless_head(pull, sha)
        asked = f"requested by {user} at {comment['created_at']}"
        reason = ": ".join(filter(None, [asked, one_line(why.strip(), _MOST_REASON_CHARACTERS)]))
        inputs = {"pr": str(pull.number), "sha": pull.head_sha, "cases": shlex.join(cases)}
        step.github.dispatch(step.job.workflow_file, pull.target, {**inputs, "reason": reason})
    with warning_on_failure(step):
        step.github.react(comment["id"], "eyes")
    return _notice(f"Started accepting #{pull.number} at {pull.head_sha[:12]} for {user}.")


def requester(step: Step) -> str:
    """Name who asked. When a comment's job started this one, the actor is only its bot."""
    asked = _REQUESTED_BY.match(step.settings.reason)
    return asked[1] if asked and step.job.actor.endswith("[bot]") else step.job.actor


def reason_given(step: Step) -> str:
    """Give the person's own reason, without what a comment's job put before it."""
    asked = _REQUESTED_BY.match(reason := step.settings.reason)
    return reason[asked.end() :].removeprefix(": ") if asked else reason


def requested_at(step: Step) -> datetime:
    """Tell when the person asked: by their comment, or by starting this run."""
    if asked := _REQUESTED_BY.match(step.settings.reason):
        return datetime.fromisoformat(asked[2])
    return step.github.run(step.job.run_id).created_at


def refuse_unless_head(pull: Pull, sha: str) -> None:
    if pull.state != "open":
        raise no_verdict(
            f"#{pull.number} is {'merged' if pull.merged else 'closed'}",
            fix=f"to move the baselines, run the bless workflow on {pull.target} without `pr`",
        )
    if sha and not _SHA.fullmatch(sha.lower()):
        raise no_verdict(
            f"{sha!r} is no commit id",
            fix=f"give at least its first 7 digits, before any case: the head is {pull.head_sha}",
        )
    if not pull.head_sha.startswith(sha.lower()):
        raise no_verdict(
            f"the head of #{pull.number} has moved from {sha[:12]} to {pull.head_sha[:12]}",
            fix="review the check of the new head, and accept that",
        )


@contextmanager
def posting_refusals(step: Step, pr: int) -> Iterator[None]:
    """Post any refusal on the pull request too, since nobody watches these jobs."""
    try:
        yield
    except NoVerdict as error:
        gate = step.settings.in_the_gate
        cause = step.host.redactor.apply(error.diagnostics[0])
        message = f"Nothing was accepted{gate}: {clip(cause.message, _MOST_ANSWER_CHARACTERS)}"
        paragraphs = [
            markdown_advice(message),
            cause.fix and f"**Fix:** {markdown_advice(clip(cause.fix, _MOST_ANSWER_CHARACTERS))}",
            f"[Job]({step.job.run_url})",
        ]
        with warning_on_failure(step):
            step.github.post_comment(pr, "\n\n".join(filter(None, paragraphs)))
        raise


def _notice(notice: str) -> StepResult:
    return replace(succeeded(notice), summary=f"{markdown_text(notice)}\n")
