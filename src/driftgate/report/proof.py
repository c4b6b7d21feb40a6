"""What `driftgate bisect` proved, in words."""

from collections.abc import Callable, Iterator, Sequence

from driftgate.core.wording import listed
from driftgate.report.diff.layout import Diff
from driftgate.report.diff.snapshots import diff_values
from driftgate.report.formats import Code, Sentence, one_line, plural, separated, total_money
from driftgate.results.proof import Culprit, Proof
from driftgate.results.snapshot import CaseKey


def accusation(culprit: Culprit, proof: Proof) -> Sentence:
    """Write "1 of 8 edits breaks 10 cases: evals/prompt.md:23"."""
    count = len(culprit.edits)
    edits = f"{count} of {plural(proof.edits, 'edit')}"
    verb = "breaks" if count == 1 else "together break"
    places = [Code(one_line(str(edit.location), 160)) for edit in culprit.edits]
    return f"{edits} {verb} {plural(len(culprit.cases), 'case')}: ", *separated(places)


def culprit_texts(culprit: Culprit) -> tuple[str, str]:
    old = "\n".join(edit.old.strip("\r\n") for edit in culprit.edits if edit.old)
    new = "\n".join(edit.new.strip("\r\n") for edit in culprit.edits if edit.new)
    return old, new


def culprit_diff(culprit: Culprit, room: int) -> Diff:
    old, new = culprit_texts(culprit)
    return diff_values(old or None, new or None, room)


def conclusions(proof: Proof, name: Callable[[CaseKey], str] = str) -> Iterator[str]:
    """Give the evidence, what no edit accounts for, and what the search cost."""

    def named(keys: Sequence[CaseKey]) -> str:
        return one_line(listed(list(map(name, keys)), 3), 200)

    if proof.undone.total:
        edits = "it" if sum(len(each.edits) for each in proof.culprits) == 1 else "them"
        before = f"baseline {proof.baseline}, now {proof.now}"
        yield f"With {edits} undone, {proof.undone} samples pass ({before})."
    if proof.not_the_change:
        yield (
            f"The change is not the cause for {named(proof.not_the_change)}: "
            "undoing every edit does not help."
        )
    if proof.by_chance:
        yield f"Chance can account for the failures of {named(proof.by_chance)}."
    if proof.unproven:
        why = proof.stopped or "the samples did not single one out"
        yield f"No edit is proven to break {named(proof.unproven)}: {why}."
    made, spent = (proof.spending.made, proof.spending.spent) if proof.spending else (0, None)
    cost = f", {total_money(spent)}" if made and spent is not None else ""
    yield f"Bisecting took {plural(proof.samples, 'sample')} and {plural(made, 'call')}{cost}."
