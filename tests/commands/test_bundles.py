"""`reproduce` and `merge`, over what `--out` wrote."""

import json
import shutil
import sys

from tests.commands.shop import NEW_HOURS, kinds, verdicts
from tests.support.process import Project

SUITE = """\
name: chat
agent: {agent: "llm://gpt-4o-mini", system_prompt: "Be kind and brief."}
thresholds: {min_similarity: 0.9}
cases:
  - {id: hello, inputs: {q: hi}}
  - {id: bye, inputs: {q: bye}}
"""


def test_a_red_run_is_reproduced_in_a_fresh_clone_with_no_key(project, model, tmp_path):
    gate = Project(project.path / "service")
    gate.env = model.env
    gate.write("evals/chat.yaml", SUITE)
    project.commit()
    gate.run("run", expect=0)
    gate.run("bless", expect=0)
    gate.edit("evals/chat.yaml", "Be kind and brief.", "Shout.")
    project.commit()
    flags = "--case", "hello", "--json", "--out", tmp_path / "bundle"
    red = gate.run("run", gate.path / "evals", *flags, expect=1)
    zipped = shutil.make_archive(tmp_path / "bundle", "zip", tmp_path / "bundle")
    project.git("clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.env = {**model.env, "OPENAI_API_KEY": None}
    model.requests.clear()

    again = clone.run("reproduce", zipped, "--json", expect=1)
    assert again.cases["hello"] | {"run_id": ""} == red.cases["hello"] | {"run_id": ""}
    assert again.stderr == ""
    left_out = clone.run("reproduce", zipped, "--case", "bye", expect=2).stderr
    assert 'no case is named "bye" in the bundle\n  fix: the run had hello' in left_out

    clone.edit("service/evals/chat.yaml", "Shout.", "Be kind and brief.")
    clone.commit("a fix")
    unrecorded = clone.run("reproduce", zipped, expect=2)
    assert "add --live" in unrecorded.stdout
    assert "the bundle is of commit" in unrecorded.stderr
    assert model.requests == []

    clone.env = model.env
    assert verdicts(clone.run("reproduce", zipped, "--live", "--json", expect=0)) == {
        "hello": "pass"
    }
    assert len(model.requests) == 1
    assert list(clone.path.rglob("*.db")) == []

    clone.run("reproduce", zipped, "--live", "--reuse", expect=0)
    capped = clone.run("reproduce", zipped, "--live", "--max-cost", "0", expect=2)
    clone.git("reset", "--quiet", "--hard", "HEAD~")
    clone.run("reproduce", zipped, "--live", "--reuse", "--max-cost", "0", expect=1)
    assert len(model.requests) == 2 and "--max-cost" in capped.output
    assert "--reuse needs --live" in clone.run("reproduce", zipped, "--reuse", expect=2).stderr


def test_a_python_is_found_from_where_it_was_typed(project, tmp_path):
    gate = Project(project.path / "service")
    gate.write("evals/s.yaml", "name: s\nagent: python://a:f\ncases: [{id: one}]\n")
    gate.write("evals/a.py", "def f(): return 'fine'\n")
    project.commit()
    gate.run("run", "--out", "../out", expect=0)
    (project.path / "python").symlink_to(sys.executable)
    outcome = project.run("reproduce", "out", "--python", "./python", "--json", expect=0)
    assert verdicts(outcome) == {"one": "no_baseline"}


def test_shards_are_judged_as_one_run_and_blessed(shop):
    shop.bless()
    shop.say(hours=NEW_HOURS)
    shards = [shop.run("run", "--json", "--shard", f"{n}/2", "--out", n) for n in (1, 2)]
    assert sorted(name for shard in shards for name in shard.cases) == ["hours", "refund"]
    assert [shard.code for shard in shards] == [int("hours" in shard.cases) for shard in shards]

    assert "a shard is missing: 2/2" in shop.run("merge", 1, expect=2).stderr
    merged = shop.run("merge", 2, 1, "--json", "--out", "all", expect=1)
    assert (verdicts(merged), kinds(merged)) == ({"refund": "pass", "hours": "fail"}, [])
    assert json.loads((shop.path / "all/results.json").read_text()) == merged.json
    assert "Blessed 2 cases" in shop.run("bless", expect=0).stderr
