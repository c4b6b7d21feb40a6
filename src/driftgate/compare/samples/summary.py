"""Sums up a case's samples: their means, and the baseline that they would make."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from driftgate.core.values import as_text
from driftgate.results.attempt import Attempt, Sample, Sampling, mean_usage
from driftgate.results.samples import Score
from driftgate.results.snapshot import BaselineSamples, PassingSample, Snapshot

_CHARACTERS_COMPARED = 1000


def as_baseline(sampling: Sampling) -> Snapshot:
    """Make the baseline of a sampled case. Further samples are not counted: few runs have any."""
    passing = (each.attempt.snapshot for each in sampling.samples if _passes_once_blessed(each))
    drawn = sampling.drawn
    samples = BaselineSamples(
        len(sampling.samples),
        tuple(map(PassingSample.of, passing)),
        mean_scores(sampling.samples),
        tuple(each.answers_id for each in drawn if each.answers_id and not each.passed),
        tuple(sorted({each.crash for each in drawn if each.crash})),
    )
    faults = sorted({kind for each in drawn for kind in each.attempt.snapshot.model_faults})
    return replace(mean_snapshot(sampling.samples), samples=samples, model_faults=tuple(faults))


def _passes_once_blessed(sample: Sample) -> bool:
    attempt = sample.attempt
    return not attempt.errored and all(a.type == "model_calls" for a in attempt.failed_asserts)


def mean_snapshot(samples: Sequence[Sample]) -> Snapshot:
    """Return a passing sample's snapshot, or else a completed one's, with the mean cost and
    latency of all that completed. One at least must have."""
    completed = [sample.attempt for sample in samples if not sample.attempt.error]
    model = next((each for each in completed if each.passed), completed[0]).snapshot
    snapshots = [each.snapshot for each in completed]
    latencies: dict[str, list[int]] = defaultdict(list)
    for node in (node for each in snapshots for node in each.nodes if node.ran):
        latencies[node.id].append(node.latency_ms)
    nodes = (
        replace(node, latency_ms=round(fmean(latencies[node.id]))) if node.ran else node
        for node in model.nodes
    )
    savings = [dict(each.cache_savings) for each in snapshots]
    shared = (request for request in savings[0] if all(request in each for each in savings))
    means = tuple((request, fmean(each[request] for each in savings)) for request in shared)
    usage = mean_usage(completed)._asdict()
    return replace(model, nodes=tuple(nodes), cache_savings=means, **usage)


def most_typical(attempts: Sequence[Attempt]) -> int:
    """Return the position of the try whose words the others share most. The first wins a tie."""

    def words(attempt: Attempt) -> set[str]:
        outputs = [node.value for node in attempt.snapshot.nodes if node.terminal]
        return set(as_text(outputs)[:_CHARACTERS_COMPARED].split())

    own_words = list(map(words, attempts))
    uses = Counter(word for own in own_words for word in own)
    scores = [fmean(uses[word] for word in own) for own in own_words]
    return scores.index(max(scores))


def mean_scores(samples: Sequence[Sample], baseline: Sequence[Score] = ()) -> tuple[Score, ...]:
    """Average each Python check's scores, and set the baseline's mean beside it."""
    scores: dict[int, list[float]] = defaultdict(list)
    for result in (result for sample in samples for result in sample.attempt.asserts):
        if result.score is not None and result.index is not None:
            scores[result.index].append(result.score)
    checks = samples[0].attempt.snapshot.definition.asserts
    before = {score.name: score.mean for score in baseline}
    means: dict[str, Score] = {}
    for index in sorted(scores):
        name = str(checks[index].get("function", checks[index].get("type")))
        name += f" (assert {index + 1})" if name in means else ""
        means[name] = Score(name, fmean(scores[index]), before.get(name))
    return tuple(means.values())
