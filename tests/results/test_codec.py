"""What is written to a store, a bundle or the local runs is read back the same."""

import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.results.baselines import BaseState
from driftgate.results.codec import decode, encode, rebuild
from driftgate.results.run import RunResult
from driftgate.results.snapshot import Definition, NodeRun, Snapshot, Subcase, ToolCall
from driftgate.store.database import Database
from driftgate.store.local_runs import LocalRuns
from tests.support.results import run_saying
from tests.support.strategies import FINITE, json_values

texts, values = st.text(max_size=8), json_values()
mappings = st.dictionaries(texts, values, max_size=2)


def tuples(items):
    return st.lists(items, max_size=2).map(tuple)


snapshots = st.builds(
    Snapshot,
    st.builds(Definition, texts, inputs=st.dictionaries(texts, texts), asserts=tuples(mappings)),
    nodes=tuples(st.builds(NodeRun, texts, outputs=tuples(values), cost=st.none() | FINITE)),
    tool_calls=tuples(st.builds(ToolCall, texts, values)),
    subcases=tuples(st.builds(Subcase, texts, metrics=mappings)),
    cost=st.none() | FINITE,
)


@given(snapshots)
def test_a_snapshot_comes_back_to_the_byte(snapshot):
    """Bytes, because Python takes `1`, `1.0` and `true` for equal, and ids do not."""
    data, blobs = encode(snapshot), Database.in_memory().blobs
    snapshot_id = blobs.add_snapshot(snapshot)
    copies = (
        decode(Snapshot, data),
        rebuild(Snapshot, json.loads(data)),
        blobs.snapshot(snapshot_id),
    )
    for copy in copies:
        assert (copy, encode(copy), blobs.add_snapshot(copy)) == (snapshot, data, snapshot_id)


@settings(max_examples=15)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("\r\n\x85\u2028")))
def test_a_run_comes_back(tmp_path_factory, text):
    run, runs = run_saying(text), LocalRuns(tmp_path_factory.mktemp("runs") / "runs.db")
    runs.add(run)
    assert runs.get(1) == run
    assert rebuild(RunResult, json.loads(encode(run))) == run


def test_looking_something_up_does_not_change_what_is_written():
    base_state = BaseState(baselines=(run_saying("text").cases[0].baseline,))
    assert len(base_state.baseline_of) == 1
    assert encode(base_state) == encode(replace(base_state))
