"""Pass rates of sampled suites, in words."""

from collections.abc import Iterator, Sequence

from driftgate.core.wording import points
from driftgate.report.formats import metric_values, one_line, percent, rate
from driftgate.results.run import CaseResult
from driftgate.results.samples import PassRate, RateChange, Score, TagRate


def figure(passes: PassRate) -> str:
    """Write "42% → 31%", or the rate alone when there is none to compare it with."""
    return passes.change.movement if passes.change else rate(passes.count.rate)


def detail(passes: PassRate) -> str:
    """Write what follows the figure, in brackets."""
    if passes.change:
        return passes.change.spread
    low, high = map(rate, passes.interval)
    return f"{passes.count} samples, 95% interval {low} to {high}"


def remarks(passes: PassRate, *, green: bool) -> Iterator[str]:
    """Say what the figure means. A green run says what it could have missed."""
    if change := passes.change:
        if change.declined:
            yield "That is more than chance."
            if change.is_of_acts:
                yield "It counts what the agent did, whatever it said."
        elif change.gained:
            yield "That is a clear gain."
        elif which := lean(change):
            sure = percent(1 - change.level)
            yield f"That leans {which}, short of proof: a verdict needs {sure} certainty."
        elif green:
            missed = points(change.could_miss).lstrip("+")
            yield f"A fall of up to {missed} points could have been missed."
    if change and not passes.gates_single_cases:
        yield "With so few samples, single cases are not gated."


def lean(change: RateChange) -> str:
    """Say which way a change points, if its 95% interval leaves out "no change"."""
    low, high = change.interval
    return "better" if low > 0 else "worse" if high < 0 else ""


def fallen_tags(passes: PassRate) -> list[TagRate]:
    """List the tags that block, and when the suite does, the others that fell."""
    suite_fell = bool(passes.change and passes.change.declined)
    tags = [
        tag
        for tag in passes.tags
        if tag.change and (tag.change.declined or (suite_fell and tag.change.change < 0))
    ]
    return sorted(tags, key=lambda tag: not (tag.change and tag.change.declined))


def tag_figure(tag: TagRate) -> str:
    if not tag.change:
        return f"{rate(tag.count.rate)} ({tag.count})"
    blocks = ", more than chance" if tag.change.declined else ""
    return f"{tag.change.movement} ({points(tag.change.change)} points{blocks})"


def mean_scores(cases: Sequence[CaseResult]) -> list[Score]:
    """Average each Python check's score over the cases, or over those that have a baseline's."""
    by_name: dict[str, list[Score]] = {}
    for case in cases:
        for score in case.sampling.scores if case.sampling else ():
            by_name.setdefault(score.name, []).append(score)
    means = []
    for name, scores in by_name.items():
        before = [each.baseline for each in scores if each.baseline is not None]
        now = [each.mean for each in scores if each.baseline is not None or not before]
        means.append(
            Score(name, sum(now) / len(now), sum(before) / len(before) if before else None)
        )
    return means


def score_text(score: Score) -> str:
    return f"{one_line(score.name, 80)} {score_figure(score)}"


def score_figure(score: Score) -> str:
    before = None if score.baseline is None else round(score.baseline, 3)
    old, new = metric_values(before, round(score.mean, 3), "number")
    return new if before is None else f"{old} → {new}"
