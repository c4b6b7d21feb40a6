"""The rules of `meaning` with a stand-in for its model, then the real one through the command."""

from pathlib import Path

import pytest

from driftgate.compare import unchanged
from driftgate.compare.meaning import contradictions
from driftgate.compare.sentences import reworded_sentences
from driftgate.results.snapshot import Definition, Ignore, NodeRun, SimulatedUser, Snapshot
from tests.support.process import hub_variables

OLD = "Thanks for waiting. The refund goes to your card. The shop opens late on holidays."
NEW = OLD.replace("your card", "a voucher")


def asked(old, new):
    """List the pairs that the model is asked about."""
    pairs = []
    assert not list(contradictions(reworded_sentences(old, new), lambda *p: pairs.append(p) or 0))
    return pairs


@pytest.mark.parametrize(
    "new",
    [
        OLD,
        "The shop opens late on holidays. Thanks for waiting. The refund goes to your card.",
        OLD.replace(" on holidays", ""),
        OLD.replace("your card", "your usual card"),
        OLD + " The fee goes to a voucher.",
    ],
)
def test_the_model_is_not_asked_about_what_was_only_moved_added_or_left_out(new):
    assert asked(OLD, new) == []


def test_the_model_sees_each_edit_with_a_few_words_around_it():
    lead = "As we wrote to you in our letter last spring, "
    new = NEW.replace("The refund", lead + "the refund").replace("opens", "never opens")
    assert asked(OLD.replace("The refund", lead + "the refund"), new) == [
        ("the refund goes to your card.", "the refund goes to a voucher."),
        ("The shop opens late on holidays.", "The shop never opens late on holidays."),
    ]


def test_short_sentences_are_paired_by_their_small_words():
    assert asked("Hello. It is hot.", "Hello. It is cold.") == [("It is hot.", "It is cold.")]
    assert asked("Travel insurance: none", "Safe travels!") == []


def test_the_model_is_asked_once_for_each_changed_sentence_of_a_long_text():
    old = " ".join(f"Parcel {n} goes by air." for n in range(100, 400))
    assert len(asked(old, old.replace("air", "sea"))) == 300


def failing(old, new, **settings):
    definition = Definition("s.yaml", unchanged=("facts", "meaning"), **settings)
    before, after = (
        Snapshot(
            definition,
            nodes=tuple(NodeRun(f"a (turn {n})", "completed", (x,)) for n, x in enumerate(side)),
        )
        for side in (old, new)
    )
    return [str(each) for each in unchanged.changes(before, after) if not each.minor]


@pytest.fixture
def always_contradicts(monkeypatch):
    monkeypatch.setattr(unchanged, "contradiction", lambda *_: 1)


def test_texts_in_structures_are_compared_outside_ignore(always_contradicts):
    old, new = [{"reply": OLD}], [{"reply": NEW}]
    assert failing(old, new) == [
        '$.reply: "The refund goes to a voucher." contradicts "The refund goes to your card."'
    ]
    assert failing(old, new, ignore=Ignore(paths=("$.reply",))) == []


SAID = ["Which order is it?", "The fee for a return is $5.", "Your refund is approved."]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (["Your refund is approved.", "Bye!"], []),
        (["Which order was it?", "A swap costs $8. I can't find it.", *SAID[1:]], []),
        (["The fee for a return is $9."], ["$5 → $9"]),
        (["Hi!", "Hm.", "Ah.", "Your refund is not approved."], ["a negation was added"]),
    ],
)
def test_a_simulated_conversation_must_only_not_contradict(new, expected, monkeypatch):
    monkeypatch.setattr(unchanged, "contradiction", lambda *_: 0)
    found = failing(SAID, new, user=SimulatedUser())
    assert [each.partition(":")[0] for each in found] == expected


@pytest.fixture
def shop(project):
    project.write("evals/reply.txt", OLD)
    project.write("evals/s.yaml", "name: s\nagent: exec://cat evals/reply.txt\n")
    project.edit("evals/s.yaml", "txt\n", "txt\nunchanged: [meaning]\ncases: [{id: a}]\n")
    project.run("run", expect=0)
    project.run("bless", expect=0)
    return project


def test_the_published_model_tells_a_contradiction_from_a_rewording(shop):
    shop.env = hub_variables() | {"HOME": Path.home()}
    shop.write(
        "evals/reply.txt", OLD.replace("goes to", "will be sent to").replace("late", "early")
    )
    output = " ".join(shop.run("run", expect=1, fresh=True).output.split())
    assert '"The shop opens early on holidays." contradicts "The shop opens late' in output
    assert output.count("contradicts") == 1


def test_a_model_that_cannot_be_loaded_is_no_verdict_once_it_is_needed(shop):
    shop.edit("evals/s.yaml", "cases:", "meaning_model: ./missing\ncases:")
    shop.run("run", "--weakened", "warn", expect=0)
    shop.write("evals/reply.txt", NEW)
    assert "./missing, cannot be loaded" in " ".join(shop.run("run", expect=2).output.split())
