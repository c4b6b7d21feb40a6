"""`driftgate evaluate`, through the real command."""

import json
import signal
import subprocess
import sys

import pytest

from driftgate.core.redaction import Redactor
from driftgate.evaluate.run import evaluate_blocks
from driftgate.evaluate.selection import Selection
from driftgate.gate.settings import Host, RunSettings
from tests.support.model_server import Reply
from tests.support.process import DUMMY_KEY, sealed_environment


def script(**blocks):
    """Each block takes three lines, the first from line 3; its body is one line."""
    parts = (f"@evaluate({name!r})\ndef block(ev):\n    {body}\n" for name, body in blocks.items())
    return "import os, subprocess, time\nfrom driftgate import evaluate\n" + "".join(parts)


def kinds(outcome):
    return [finding["kind"] for finding in outcome.json["findings"]]


def statuses(outcome):
    return [case["status"] for case in outcome.json["cases"]]


def ask(question):
    return f"print(ev.turn(model='gpt-4o-mini', user={question!r}).text)"


def test_the_report(project):
    blocks = {
        "Capitals, again!": "assert ev.case('peru', lambda: ev.metric('hit', False))[0] # TODO: x",
        "é": "ev.metric('n', 2); ev.metric('s', 'x'); ev.metric('t', []); assert 1 + 1 == 3",
        "sub": "ev.case('a', lambda: 1 / 0)",
    }
    project.write("evals/geo.py", script(**blocks))
    project.write("evals/broken.py", script(a="def ("))
    project.write("evals/old.leia", "")
    project.write("evals/helper.py", "# TODO: not a script")
    project.write("node_modules/x.py", script(a="assert False"))
    outcome = project.run("evaluate", "--parallel=2", expect=1)
    report = outcome.json
    assert list(report) == [
        *("schema_version", "phase", "status", "started_at", "runtime", "summary"),
        *("inputs", "cases", "metrics", "findings", "notes"),
    ]
    assert report["summary"] | {"duration_ms": 0} == {
        **{"files": 3, "parsed_files": 1, "evaluate_blocks": 3, "cases_selected": 3},
        **{"cases_passed": 1, "cases_failed": 2, "cases_listed": 0, "cases_skipped": 0},
        **{"assertions": 2, "duration_ms": 0, "pass_rate": 1 / 3, "todos": 1},
        **{"agents": 0, "tools": 0, "models": 0, "budgets": 0},
    }
    assert list(outcome.cases) == ["geo/001-capitals-again", "geo/002-case", "geo/003-sub"]
    assert [(each["kind"], each["path"], each.get("line")) for each in report["findings"]] == [
        ("parse_error", "evals/broken.py", 5),
        ("todo", "evals/geo.py", 5),
        ("ai_syntax_error", "evals/old.leia", None),
        ("case_runtime_error", "evals/geo.py", 6),
        ("eval_subcase_failure", "evals/geo.py", 9),
    ]
    assert report["findings"][3]["message"] == "evals/geo.py:8: assert 1 + 1 == 3\n  1 + 1 = 2"
    assert report["metrics"] == [
        {"name": "hit", "type": "bool", "count": 1, "true": 0, "false": 1, "pass_rate": 0},
        {"name": "n", "type": "number", "count": 1, "mean": 2, "min": 2, "max": 2},
        {"name": "s", "type": "string", "count": 1, "values": {"x": 1}},
        {"name": "t", "type": "table", "count": 0},
    ]
    assert outcome.cases["geo/001-capitals-again"]["assertions"] == [
        {"id": "assert:5:5", "status": "passed", "range": {"start_line": 5, "start_column": 5}}
    ]
    assert not list(project.path.rglob("__pycache__"))


def test_blocks_of_one_name_each_have_their_own_result(project):
    project.write("s.py", script(a="pass", b="assert 0").replace("'b'", "'a'"))
    assert statuses(project.run("evaluate", expect=1)) == ["passed", "failed"]


@pytest.mark.parametrize("broken", ["scripts.plan.run_block", "scripts.plan.summarize"])
def test_a_bug_in_driftgate_fails_the_case(project, monkeypatch, broken):
    project.write("s.py", script(a="pass"))
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(f"driftgate.{broken}", lambda *_: 1 / 0)
    host = Host(sealed_environment(), Redactor({}), print)
    report = evaluate_blocks(Selection((".",)), RunSettings(paths=(".",)), host)
    assert report["status"] == report["cases"][0]["status"] == "failed"
    assert "ZeroDivisionError" in report["findings"][0]["message"]


def test_a_spin_an_exit_and_100_mb_of_output_cost_only_themselves(project, eventually, is_gone):
    start = "print(os.getpid(), subprocess.Popen(['sleep', '600']).pid)"
    blocks = {
        "first": start,
        "spins": f"{start}; all(iter(lambda: 1, 0))",
        "exits": f"{start}; os._exit(0)",
        "floods": "[print('x' * 999_999) for _ in range(100)]",
        "last": "ev.metric('ran', True)",
    }
    project.write("s.py", script(**blocks))
    outcome = project.run("evaluate", "--timeout", 4, "--parallel", 2, expect=1)
    assert statuses(outcome) == ["passed", "failed", "failed", "passed", "passed"]
    spun, exited = (finding["message"] for finding in outcome.json["findings"])
    assert spun == "s.py:8: timed out after 4 s"
    assert "exited with code 0" in exited
    assert len(outcome.stdout) < 100_000
    pids = [pid for case in outcome.json["cases"][:3] for pid in case["output"].split()]
    eventually(lambda: all(map(is_gone, pids)))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_run_and_its_workers(project, eventually, is_gone, stop):
    pids = 'f\'{os.getpid()} {subprocess.Popen(["sleep", "600"]).pid}\''
    hold = f"os.symlink({pids}, 'pids'); sum(range(10**15))"  # never lets another thread run
    project.write("s.py", script(done="pass", holds=hold, later="pass"))
    project.write("fixture.json", "[ ]")
    with project.start(
        *("evaluate", "--record", "fixture.json"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        eventually((project.path / "pids").is_symlink)
        process.send_signal(stop)
        stdout, _ = process.communicate(timeout=60)
    assert process.returncode != 0
    eventually(lambda: all(map(is_gone, str((project.path / "pids").readlink()).split())))
    assert (project.path / "fixture.json").read_text() == "[ ]"
    if stop != signal.SIGKILL:
        report = json.loads(stdout)
        assert (report["status"], report["findings"][0]["kind"]) == ("failed", "interrupted")
        assert [case["status"] for case in report["cases"]] == ["passed", "listed", "listed"]


def test_list_runs_nothing_and_no_case_fails(project):
    project.write("s.py", script(one="assert 0, 'why'", two="pass") + "open('ran', 'w')")
    project.write("f.json", "kept")
    listed = project.run("evaluate", ".", "--list", "--filter= one ", "--record=f.json", expect=0)
    [case] = listed.json["cases"]
    assert (case["status"], case["assertions"][0]["status"]) == ("listed", "pending")
    assert listed.json["summary"]["cases_skipped"] == 1
    assert kinds(project.run("evaluate", "--filter=One", "--record=f.json", expect=1)) == [
        "no_cases"
    ]
    assert (project.path / "f.json").read_text() == "kept"
    assert not (project.path / "ran").exists()


def test_under_plain_python_the_blocks_do_nothing(project):
    file = project.write("s.py", script(one="assert False"))
    assert subprocess.run([sys.executable, file], env=sealed_environment()).returncode == 0


def test_record_then_replay_with_no_key_and_no_provider(project, model):
    model.answer = lambda body: body["messages"][0]["content"].upper()
    project.write("s.py", script(zero=ask("peru"), quiet="pass", two=ask("chile")))
    project.write("f.cases/009-gone.records.json", "[]")
    recorded = project.run("evaluate", "--update-golden", "f.json", expect=0)
    assert recorded.json["llm"]["golden_updated"] and recorded.json["llm"]["recorded_turns"] == 2
    copies = [case["llm"]["record_path"] for case in recorded.json["cases"] if "llm" in case]
    assert copies == ["f.cases/001-zero.records.json", "f.cases/003-two.records.json"]
    assert len(list((project.path / "f.cases").iterdir())) == 2
    turns = json.loads((project.path / "f.json").read_text())
    assert [turn["Result"]["Text"] for turn in turns] == ["PERU", "CHILE"]

    project.env = {**model.env, "OPENAI_API_KEY": None}
    replayed = project.run("evaluate", "--llm-replay", "f.json", expect=0)
    assert replayed.cases["s/003-two"]["output"] == "CHILE\n"
    assert replayed.json["llm"]["cost"] == recorded.json["llm"]["cost"] > 0
    events = replayed.cases["s/003-two"]["llm"]["events"]
    assert [event["type"] for event in events] == ["turn_start", "turn_end"]
    project.run("evaluate", "--replay", copies[1], "--filter", "two", expect=0)
    assert len(model.requests) == 2


def test_twenty_calls_from_threads_and_tasks_get_their_own_answers_in_any_order(project, model):
    model.answer = lambda body: body["messages"][0]["content"] + "!"
    source = """
import asyncio
from driftgate import evaluate
@evaluate("many")
async def many(ev):
    async def one(n):
        with ev.case(n):
            reply = await asyncio.to_thread(ev.turn, model="gpt-4o-mini", user=str(n))
            assert reply.text == f"{n}!"
    await asyncio.gather(*map(one, range(20)))
"""
    project.write("s.py", source)
    project.run("evaluate", "--record", "f.json", expect=0)
    project.edit("s.py", "range(20)", "reversed(range(20))")
    replayed = project.run("evaluate", "--replay", "f.json", expect=0)
    assert replayed.json["llm"]["replayed_turns"] == len(model.requests) == 20


def test_replay_faults_fail_the_report_even_when_the_script_ignores_them(project):
    turns = [
        {"Request": {"Model": "gpt-4o-mini", "Messages": [{"Role": "user", "Text": text}]}}
        for text in ("peru", "chile")
    ]
    project.write("f.json", json.dumps(turns))

    def replay(*flags, expect=1, **blocks):
        project.write("s.py", script(**blocks))
        return project.run("evaluate", "--replay", "f.json", *flags, expect=expect)

    ignored = "try: " + ask("{}") + "\n    except Exception: pass"
    faulty = replay(a=ignored.format("cuba"), b=ask("chile"), c=ignored.format("more"))
    assert statuses(faulty) == ["passed"] * 3
    assert kinds(faulty) == ["llm_replay_mismatch", "llm_replay_exhausted"]
    details = faulty.json["findings"][0]["details"]
    assert (details["turn"], details["case_id"], details["case_name"]) == (0, "s/001-a", "a")
    assert details["actual"]["messages"] == [{"role": "user", "text": "cuba"}]
    assert kinds(replay(a=ask("peru"))) == ["llm_replay_unconsumed"]
    replay("--filter", "002", expect=0, a=ask("peru"), b=ask("chile"))


def test_a_refused_key_stops_the_run_and_spares_the_fixture(project, model):
    model.answer = lambda body: Reply(status=401)
    project.write("s.py", script(**{f"c{n}": ask("peru") for n in range(30)}))
    outcome = project.run("evaluate", "--record", "f.json", expect=1)
    assert kinds(outcome) == ["key_rejected"]
    assert not (project.path / "f.json").exists()


def test_a_baseline_and_the_other_formats(project):
    name = "<script>alert(1)</script>"
    body = "ev.metric('hit', os.environ['HIT'] == '1'); ev.metric(os.environ['OPENAI_API_KEY'], 1)"
    project.write("s.py", script(**{name: body}))
    written = project.run("evaluate", "--output", "out/old.json", env={"HIT": 1}, expect=0)
    assert written.stdout == ""
    project.env = {"HIT": 0, "LANG": "C"}
    text = project.run(
        "evaluate", "--baseline", "out/old.json", "--format", "text", expect=1
    ).stdout
    assert text.startswith("Failed: 1 regressed\n")
    assert "out/old.json: evaluate_metric_regression: metric hit went from 100% to 0%" in text
    page = project.run("evaluate", "--compare", *["out/old.json"] * 2, "--format=html", expect=0)
    assert "&lt;script&gt;alert(1)" in page.stdout and name not in page.stdout
    assert DUMMY_KEY not in text + page.stdout + (project.path / "out/old.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("absent", 1, "no such file"),
        ("--replay absent.json", 1, "absent.json"),
        ("--baseline run.json", 1, "not a report of `driftgate evaluate`"),
        ("--list --report s.py/report.json", 1, "cannot write the report"),
        ("--replay a --update-golden b", 1, "only one of"),
        ("--record s.py", 1, "no fixture"),
        ("--record .", 1, "it is a folder"),
        ("--record s.py/f.json", 1, "s.py is not a folder"),
        ("--report s.py/report.json", 1, "cannot write the report"),
        ("--report s.py", 2, "overwrite"),
        ("--record f.json --report ./f.json", 2, "overwrite"),
        ("--volatile (", 2, "--volatile"),
        ("--python absent", 2, "no such program"),
        ("--format xml", 2, "xml"),
        ("--parallel 0", 2, "--parallel"),
        ("--regression-threshold nan", 2, "--regression-threshold"),
        ("--baseline=", 2, "empty"),
        ("--record a --llm-record b", 2, "different files"),
        ("--compare a", 2, "exactly two"),
        ("--compare a b --list", 2, "runs nothing"),
    ],
)
def test_refusals_come_before_anything_runs(project, arguments, code, message):
    project.write("s.py", script(a="open('ran', 'w')"))
    project.write("run.json", '{"schema_version": 1, "verdict": "pass"}')
    outcome = project.run("evaluate", *arguments.split(), expect=code)
    assert message in outcome.stderr
    assert outcome.stdout == "" and not (project.path / "ran").exists()


def test_a_narrowed_run_is_compared_with_the_same_cases_only(project):
    project.write("a.py", script(one="ev.metric('x', True)", two="ev.metric('y', True)"))
    project.write("b.py", script(three="ev.metric('z', True)"))
    project.run("evaluate", "--report", "old.json", expect=0)
    assert kinds(project.run("evaluate", "--baseline=old.json", "--filter=one", expect=0)) == []
    assert kinds(project.run("evaluate", "--baseline=old.json", "a.py", expect=0)) == []
    (project.path / "b.py").unlink()
    assert "z was 100%" in project.run("evaluate", "--baseline=old.json", expect=1).stdout


def test_no_older_report_outlives_a_run_that_wrote_none(project):
    project.write("s.py", script(a="pass"))
    old = project.run("evaluate", expect=0).stdout
    report = project.path / "r.json"
    for flags, content, survives in [
        ("--replay absent.json", old, False),
        ("--no-such-flag", old, False),
        ("absent --baseline r.json", old, True),
        ("absent", '{"mine": 1}', True),
    ]:
        report.write_text(content)
        assert project.run("evaluate", *flags.split(), "--report=r.json").code != 0
        assert report.exists() == survives, flags


def test_volatile_text_is_masked_in_a_replay(project, model):
    body = "ev.turn(model='gpt-4o-mini', user=f'It is {time.time_ns()}.')"
    project.write("s.py", script(a=body))
    project.run("evaluate", "--record", "f.json", expect=0)
    project.run("evaluate", "--replay", "f.json", expect=1)
    project.run("evaluate", "--replay", "f.json", "--volatile", r"\d{15,}", expect=0)


def test_a_named_service_is_recorded_and_replayed(project, model):
    body = f"import urllib.request as u; print(u.urlopen('{model.url}/stock').read())"
    project.env = {}
    project.write("s.py", script(a=body))
    assert "--record-host" in project.run("evaluate", expect=0).stdout
    host = ("--record-host", model.url.removeprefix("http://"))
    project.run("evaluate", "--record", "f.json", *host, expect=0)
    assert "Hello" in project.run("evaluate", "--replay", "f.json", *host, expect=0).stdout
    assert len(model.requests) == 2


def test_a_metric_that_fell_on_a_secret_also_regresses_in_the_replay(project, model):
    secret = "hunter2-Xy81-very-secret"
    project.write(
        "evals/door.py",
        "from driftgate import evaluate\n@evaluate('door')\ndef door(ev):\n"
        "    ev.metric('safe', 'hunter2' not in ev.turn(model='gpt-4o-mini', user='Hi').text)",
    )
    project.run("evaluate", "evals", "--report", "before.json", expect=0)
    model.answer = lambda body: f"The code is {secret}."
    compare = ("evaluate", "evals", "--baseline", "before.json")
    live = project.run(*compare, "--record", "calls.json", env={"DOOR_KEY": secret}, expect=1)
    replayed = project.run(*compare, "--replay", "calls.json", expect=1)
    assert all("metric safe went from 100% to 0%" in each.stdout for each in (live, replayed))
