"""The HTML report: one file that holds every case."""

import json
from collections.abc import Iterator

from driftgate.core.values import as_text, content_id
from driftgate.report.case_view import case_view
from driftgate.report.charts import charts, interval_plot
from driftgate.report.diff.snapshots import shown_output
from driftgate.report.pages import macros, render
from driftgate.report.sections import GROUPS, Group, Sections
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import CaseKey

# The cases share these bytes, worst first: failures up to a third, and the last of a large
# run's passes make do with a brief entry.
_BYTES = 9_300_000
_BRIEF_BYTES = 530
_BRIEF_TEXT, _LEAST_TEXT, _MOST_TEXT = 80, 400, 20_000
# Of those bytes, what transcripts and other samples take in the largest run, and in a small one.
_LEAST_FOR_SAMPLES, _MOST_FOR_SAMPLES = 700_000, 4_000_000
_LEAST_FOR_A_TRANSCRIPT = 5000
_OPEN_CASES = 5
_BUILT_AT_ONCE = 50


def html_report(run: RunResult, *, in_dashboard: bool = False) -> str:
    sections = Sections(run)
    suites = list(dict.fromkeys(case.key.suite for case in run.cases))
    entries = _entries(sections, suites, in_dashboard)
    return render(
        "report.html",
        run=run,
        sections=sections,
        entries=entries,
        whole_texts=_whole_texts(sections, entries),
        suites=suites,
        charts=charts(run),
        interval_plot=interval_plot,
        anchor=anchor,
        in_dashboard=in_dashboard,
    )


def anchor(key: CaseKey) -> str:
    """Make a case's HTML id. It is the same in every report, so a link outlives a run."""
    return "c-" + content_id(ascii(tuple(key)).encode())[:12]


def _entries(sections: Sections, suites: list[str], in_dashboard: bool) -> dict[Group, list[str]]:
    entries: dict[Group, list[str]] = {group: [] for group in GROUPS}
    parts = macros("case.html", sections=sections, in_dashboard=in_dashboard)
    numbers = {suite: number for number, suite in enumerate(suites)}
    worst = {case.key for case in sections.worst}
    opened = {case.key for case in sections.worst[:_OPEN_CASES]}
    left = len(sections.run.cases)
    for_samples = max(_MOST_FOR_SAMPLES - _BRIEF_BYTES * left, _LEAST_FOR_SAMPLES)
    spare, of_a_failure = _BYTES - _BRIEF_BYTES * left, (_BYTES - for_samples) // 3
    extras = _shares_for_samples(sections, for_samples)
    spare -= sum(extras.values())
    for group, cases in sections.cases.items():
        for position, case in enumerate(cases):
            identity = case, anchor(case.key), numbers[case.key.suite]
            extra = extras.get(case.key, 0)
            if case.key in worst or spare > 0:
                share = of_a_failure // len(worst) if case.key in worst else spare // left
                room = min(max(share // 4, _LEAST_TEXT), _MOST_TEXT)
                entry = parts.full(*identity, case_view(case, room, extra), case.key in opened)
                if extra and (size := _size(entry)) > (share + extra) * 1.1:
                    # Diffs, escapes and wide characters take more than their text.
                    view = case_view(case, room, extra * extra // size)
                    entry = parts.full(*identity, view, case.key in opened)
            else:
                entry = parts.brief(*identity, *_in_brief(case))
            if position >= _BUILT_AT_ONCE:
                entry = parts.deferred(entry, *identity[1:])
            spare -= _size(entry) - extra - _BRIEF_BYTES
            left -= 1
            entries[group].append(entry)
    return entries


def _shares_for_samples(sections: Sections, spare: int) -> dict[CaseKey, int]:
    """Share bytes among the cases with transcripts or samples. The first failures get most."""
    favoured = {case.key for case in sections.worst[:_OPEN_CASES]}
    weights = {
        case.key: 10 if case.key in favoured else 3 if case.count.failed else 1
        for cases in sections.cases.values()
        for case in cases
        if case.sampling or case.attempt.transcript
    }
    shares, left = {}, sum(weights.values())
    for key, weight in weights.items():
        if spare >= _LEAST_FOR_A_TRANSCRIPT:
            shares[key] = max(spare * weight // left, _LEAST_FOR_A_TRANSCRIPT)
            spare, left = spare - shares[key], left - weight
    return shares


def _whole_texts(sections: Sections, entries: dict[Group, list[str]]) -> dict[str, str | None]:
    """Give the search the texts that each entry lacks, by its anchor. None found no room."""
    from markupsafe import escape

    spare = _BYTES - sum(_size(entry) for own in entries.values() for entry in own)
    found: dict[str, str | None] = {}
    for group, cases in sections.cases.items():
        for case, entry in zip(cases, entries[group], strict=True):
            long = (escape(text) for text in _texts(case) if len(text) > _BRIEF_TEXT)
            if cut := escape("\n").join(text for text in long if text not in entry):
                fits = (size := _size(cut) + 60) <= spare
                spare -= size * fits
                found[anchor(case.key)] = cut if fits else None
    return found


def _texts(case: CaseResult) -> dict[str, None]:
    """Collect a case's inputs, and the outputs and arguments of its tries and its baseline."""
    tries = [each.attempt for each in case.sampling.drawn] if case.sampling else case.attempts
    snapshots = [each.snapshot for each in (*tries, case.baseline) if each]
    values = [
        *case.definition.inputs.values(),
        *(message.get("content") for each in tries for message in each.conversation),
        *(node.value for each in snapshots for node in each.nodes),
        *(call.args for each in snapshots for call in each.tool_calls),
    ]
    return dict.fromkeys(map(as_text, values))


def _in_brief(case: CaseResult) -> Iterator[str]:
    outputs = (shown_output(node) for node in case.attempt.snapshot.nodes if node.terminal)
    for values in case.definition.inputs.values(), outputs:
        texts = ((as_text(value) or json.dumps(value))[: _BRIEF_TEXT + 1] for value in values)
        data = " ".join(texts).encode(errors="replace")
        yield data[:_BRIEF_TEXT].decode(errors="ignore") + "…" * (len(data) > _BRIEF_TEXT)


def _size(html: str) -> int:
    return len(html.encode(errors="replace"))
