"""The pass rates of a run's sampled suites and their tags."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from driftgate.compare.samples.budget import suite_level, tag_level
from driftgate.compare.statistics import wilson_interval
from driftgate.results.samples import Count, CountPair, PassRate, RateChange, TagRate


class CaseCounts(NamedTuple):
    """What a pass rate needs to know of a case."""

    tags: tuple[str, ...]
    before: Count | None
    """None when there is nothing to test it against."""
    after: Count


def pass_rates(suites: Mapping[str, Sequence[CaseCounts]]) -> dict[str, PassRate]:
    """Work out each suite's pass rate and its tags'. All their tests share one budget."""
    tags = {name: _by_tag(cases) for name, cases in suites.items()}
    for_a_suite = suite_level(_tested(suites.values()))
    for_a_tag = tag_level(sum(_tested(own.values()) for own in tags.values()))
    rates = {}
    for name, cases in suites.items():
        count = _total(cases)
        tag_rates = [
            TagRate(tag, _total(own), _change(own, for_a_tag)) for tag, own in tags[name].items()
        ]
        tag_rates.sort(key=lambda tag: (tag.change.change if tag.change else 0, tag.name))
        interval = wilson_interval(count.passed, count.total)
        rates[name] = PassRate(count, interval, _change(cases, for_a_suite), tuple(tag_rates))
    return rates


def _by_tag(cases: Sequence[CaseCounts]) -> dict[str, list[CaseCounts]]:
    tagged: dict[str, list[CaseCounts]] = defaultdict(list)
    for case in cases:
        for tag in dict.fromkeys(case.tags):
            tagged[tag].append(case)
    return tagged


def _tested(groups: Iterable[Sequence[CaseCounts]]) -> int:
    return sum(any(case.before for case in cases) for cases in groups)


def _total(cases: Sequence[CaseCounts]) -> Count:
    return Count(sum(case.after.passed for case in cases), sum(case.after.total for case in cases))


def _change(cases: Sequence[CaseCounts], level: float) -> RateChange | None:
    from driftgate.compare.samples.rates import compare_rates  # a run without samples needs none

    pairs = [CountPair(case.before, case.after) for case in cases if case.before]
    return compare_rates(pairs, level) if pairs else None
