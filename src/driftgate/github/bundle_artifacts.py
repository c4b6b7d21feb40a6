"""Bundles as artifacts: their names, and finding them again."""

import re
from datetime import datetime
from typing import NamedTuple

from driftgate.core.diagnostics import no_verdict
from driftgate.gate.bundle.contents import Bundle, unzip_bundle
from driftgate.github.api.repository import ActionsRun, ArtifactInfo, GitHub, Pull
from driftgate.github.step import Step
from driftgate.results.run import Shard


class CheckResults(NamedTuple):
    run: ActionsRun
    artifact_id: int
    zipped: bytes
    bundle: Bundle


def artifact_name(step: Step, what: str) -> str:
    """Name an artifact after the gate and the run attempt, as earlier attempts keep theirs."""
    return f"driftgate-{step.settings.gate}-{what}-{step.job.run_attempt}"


def bundle_name(step: Step) -> str:
    shard = step.settings.run.shard
    return artifact_name(
        step, f"bundle-shard-{shard.index}-of-{shard.count}" if shard else "bundle"
    )


def bundles_of(
    github: GitHub, run_id: int, gate: str, shard: Shard | None = None
) -> list[ArtifactInfo]:
    """List the bundles of a run, or of one of its shards, from the latest attempt back."""
    part = f"shard-{shard.index}-of-{shard.count}-" if shard else ""
    pattern = re.compile(rf"{_prefix(gate)}{part}[0-9]+")
    found = [a for a in github.artifacts_of(run_id) if pattern.fullmatch(a.name) and not a.expired]
    return sorted(found, key=lambda each: _attempt(each.name), reverse=True)


def shard_bundles(step: Step) -> list[tuple[str, Bundle]]:
    """Download each shard's latest bundle, from all attempts of this run."""
    pattern = re.compile(rf"{_prefix(step.settings.gate)}shard-([0-9]+-of-[0-9]+)-[0-9]+")
    matches = {each: pattern.fullmatch(each.name) for each in step.artifacts.list()}
    shards = {each: match[1] for each, match in matches.items() if match}
    latest = {shards[each]: each for each in sorted(shards, key=lambda each: _attempt(each.name))}
    return [
        (listed.name, unzip_bundle(step.artifacts.download(listed), listed.name))
        for _, listed in sorted(latest.items())
    ]


def results_of_check(step: Step, pull: Pull, seen_at: datetime) -> CheckResults:
    """Download the latest results that a person could have reviewed by `seen_at`. The pull
    request's own code wrote them, so they are data and nothing more."""
    runs = [run for run in step.github.runs_for(pull.head_sha) if run.event == "pull_request"]
    is_early = any(run.status != "completed" for run in runs)
    for run in runs:
        named = bundles_of(step.github, run.id, step.settings.gate)
        is_early |= any(each.created_at > seen_at for each in named)
        if seen := [each for each in named if each.created_at <= seen_at]:
            zipped = step.github.download_artifact(seen[0].id)
            bundle = unzip_bundle(zipped, seen[0].name)
            context = bundle.run.context
            if (context.pr, context.pr_head) == (pull.number, pull.head_sha):
                return CheckResults(run, seen[0].id, zipped, bundle)
    raise no_verdict(
        f"the gate `{step.settings.gate}` had no results for {pull.head_sha[:12]} to review",
        fix="wait for the check to finish, review it, and accept again"
        if is_early
        else "re-run the check, or give this job the `name` and `working-directory` of the gate",
    )


def _attempt(name: str) -> int:
    """Read the run attempt from an artifact's name. Its id says nothing of its age."""
    return int(name.rpartition("-")[2])


def _prefix(gate: str) -> str:
    return re.escape(f"driftgate-{gate}-bundle-")
