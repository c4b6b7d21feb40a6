"""Which of a pull request's results an acceptance takes."""

import pytest

from driftgate.baselines.acceptance import entries_to_accept
from driftgate.baselines.choice import on_branch
from driftgate.baselines.store_view import StoreView
from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.gate.bundle.contents import Bundle
from driftgate.results.attempt import Attempt, Sample, Sampling
from driftgate.results.baselines import BaseCase, BaseState, Blessing, Entry
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.store.remote import PathRemote
from driftgate.store.store import Store
from tests.support.results import case, check, run, snapshot

PR = 7
OLD = snapshot("old")
A, B = CaseKey("support", "a"), CaseKey("support", "b")
WEAKENED = Finding("gate_weakened", "warning", Diagnostic("weaker"), cases=(A,))


def changed(name, **options):
    return case(name, old=OLD, new="new", **{"verdict": "fail", **options})


def sampled(name, *outcomes, **fields):
    samples = (
        Sample(number, Attempt(OLD, () if passed else (check(),)))
        for number, passed in enumerate(outcomes, 1)
    )
    return case(name, old=OLD, sampling=Sampling(tuple(samples), **fields))


def declined(*keys, kind="suite_declined"):
    return Finding(kind, "error", Diagnostic("declined"), cases=keys)


def add_version(store, outputs, kind="bless", commit="checked", replaces=None, pr=None):
    blobs, entries = store.shared.blobs, []
    for key, text in outputs.items():
        ids = blobs.add_snapshot(snapshot(text)), blobs.add_definition(OLD.definition)
        entries.append(Entry(*key, *ids, replaces=replaces))
    blessing = Blessing(kind, str(len(store.versions())), "me", "", "main", commit, pr)
    store.shared.add_version(blessing, entries)


@pytest.fixture
def store(tmp_path):
    """At the commit that was checked, the cases a and b have the baseline "old"."""
    store = Store(PathRemote(tmp_path / "driftgate.db"))
    add_version(store, {A: "old", B: "old"})
    return store


def entries(store, result, names=()):
    def view(*ancestry):
        versions, branches = store.versions(), {"branch": "main", "default_branch": "main"}
        return StoreView(store, on_branch(versions, store.entries, ancestry, **branches))

    base_state = BaseState(expected=tuple(BaseCase(key, OLD.definition) for key in (A, B)))
    bundle = Bundle(result, base_state, manifest=None)
    return entries_to_accept(bundle, PR, names, view("checked"), view("tip", "checked"))


def accepted(store, result, names=()):
    """Each accepted case's new output, or what is accepted in place of one."""

    def outcome(entry):
        if not entry.snapshot_id:
            return "definition" if entry.definition_id else "removal"
        taken = store.shared.blobs.snapshot(entry.snapshot_id)
        return str(taken.samples.count) if taken.samples else taken.nodes[0].value

    return {entry.case_id: outcome(entry) for entry in entries(store, result, names)}


EDITED = snapshot("new", inputs={"question": "edited"})
RULES = {
    "a changed case": (run(changed("a"), changed("b")), [], {"a": "new", "b": "new"}),
    "only the named": (run(changed("a"), changed("b")), ["b"], {"b": "new"}),
    "a pass keeps its baseline": (run(changed("a", verdict="pass")), [], {}),
    "unless it is named": (run(changed("a", verdict="pass")), ["a"], {"a": "new"}),
    "or was edited": (run(case("a", old=OLD, new=EDITED)), [], {"a": "new"}),
    "or weakened": (run(changed("a", verdict="pass"), findings=(WEAKENED,)), [], {"a": "new"}),
    "nothing differs": (run(case("a", old=OLD)), ["a"], {}),
    "a new case": (run(case("c", old=None, new="new")), [], {"c": "new"}),
    "a failed assert": (run(changed("a", asserts=(check(),)), changed("b")), [], {"b": "new"}),
    "a failed assert, named": (run(changed("a", asserts=(check(),))), ["a"], {}),
    "no_worse": (run(changed("a", asserts=(check(type="no_worse"),))), [], {"a": "new"}),
    "a decline takes all its cases": (
        run(sampled("a", True, False), sampled("b", True, True), findings=(declined(A, B),)),
        [],
        {"a": "1 of 2", "b": "2 of 2"},
    ),
    "a tag's takes those of the tag": (
        run(sampled("a", False), sampled("b", False), findings=(declined(B, kind="tag_declined"),)),
        [],
        {"b": "0 of 1"},
    ),
    "not those of a suite under its floor": (
        run(sampled("a", False, under_floor=True), findings=(declined(A),)),
        [],
        {},
    ),
    "an error": (run(changed("a", error=Diagnostic("boom"))), [], {}),
    "an edit that fails an assert": (
        run(case("a", old=OLD, new=EDITED, asserts=(check(),))),
        [],
        {"a": "definition"},
    ),
    "a removal": (run(case("a", old=OLD), removed=(B,)), [], {"b": "removal"}),
    "a removal, not named": (run(changed("a"), removed=(B,)), ["a"], {"a": "new"}),
    "a rename": (run(changed("c", renamed_from="a")), [], {"c": "new", "a": "removal"}),
}


@pytest.mark.parametrize(("result", "names", "expected"), RULES.values(), ids=list(RULES))
def test_what_is_taken(store, result, names, expected):
    assert accepted(store, result, names) == expected


def test_a_name_that_is_no_case_is_refused(store):
    with pytest.raises(NoVerdict, match="because"):
        accepted(store, run(changed("a")), ["a", "because"])


def test_an_entry_names_the_snapshot_that_it_replaces(store):
    (entry,) = entries(store, run(changed("a")))

    assert entry.replaces == store.shared.blobs.add_snapshot(OLD)


def test_a_failure_against_a_baseline_that_has_moved_is_refused(store):
    add_version(store, {A: "moved"}, commit="tip")

    with pytest.raises(NoVerdict, match="has got another baseline for a"):
        accepted(store, run(changed("a"), changed("b")))
    assert accepted(store, run(changed("a"), changed("b")), ["b"]) == {"b": "new"}


def test_a_pass_against_a_baseline_that_has_moved_is_left_out(store):
    add_version(store, {A: "moved"}, commit="tip")

    assert accepted(store, run(case("a", old=OLD, new=EDITED), changed("b"))) == {"b": "new"}


def test_what_is_accepted_is_not_accepted_twice(store):
    add_version(store, {A: "new"}, "accept", replaces=store.shared.blobs.add_snapshot(OLD), pr=PR)

    assert accepted(store, run(changed("a"))) == {}


def test_an_acceptance_that_lapsed_is_renewed_even_for_a_pass(store):
    add_version(store, {A: "new"}, "accept", replaces="an older snapshot", pr=PR)

    assert accepted(store, run(changed("a", verdict="pass"))) == {"a": "new"}
