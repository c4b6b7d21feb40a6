"""What `bless`, `--failed` and `--dry-run` take from earlier runs."""

import pytest

from tests.commands.shop import NEW_HOURS, verdicts

KILLS_THE_RUN = """\
import os, pathlib, signal, time

def answer(topic):
    while not pathlib.Path("pid").exists():
        time.sleep(0.01)
    os.kill(int(pathlib.Path("pid").read_text()), signal.{signal})
    time.sleep(60)
"""


def test_bless_says_which_run_it_takes(shop):
    commit = shop.commit()
    shop.run("run", expect=0)

    said = shop.run("bless", expect=0).stderr

    assert "Taking 2 cases from the run of " in said
    assert f"at commit {commit[:12]}, which passed." in said


@pytest.mark.parametrize("signal", ["SIGTERM", "SIGKILL"])
def test_bless_refuses_a_run_that_an_interrupted_one_superseded(shop, signal):
    shop.bless()
    shop.say(hours=NEW_HOURS)
    regressed = shop.judged(expect=1)
    shop.write("evals/agent.py", KILLS_THE_RUN.format(signal=signal))
    with shop.start("run") as process:
        shop.write("draft", str(process.pid)).rename(shop.path / "pid")
        process.communicate(timeout=60)

    assert "stopped before it got to hours, refund" in shop.run("bless", expect=2).stderr
    shop.run("bless", "--run", regressed.cases["hours"]["run_id"], expect=0)


def test_only_a_stopped_run_of_the_same_cases_supersedes(shop):
    shop.run("run", expect=0)
    shop.run("run", "elsewhere", expect=2)
    shop.run("run", "--case", "mistyped", expect=2)
    shop.run("bless", expect=0)

    shop.write("evals/broken.yaml", "cases: [")
    shop.run("run", expect=2)
    (shop.path / "evals/broken.yaml").unlink()
    shop.run("bless", expect=2)
    shop.run("run", expect=0)
    shop.run("bless", expect=0)


def test_many_changes_beside_a_failed_assert_get_a_command_that_works(shop):
    more = "".join(f"  - {{id: c{n}, inputs: {{topic: hours}}}}\n" for n in range(6))
    shop.edit("evals/shop.yaml", "cases:\n", f"cases:\n{more}")
    shop.bless()
    shop.say(hours=NEW_HOURS, refund="No.")

    assert "driftgate bless --skip-failed\n" in shop.run("run", expect=1).stdout
    assert "or errored: refund" in shop.run("bless", "--skip-failed", expect=0).stderr
    after = verdicts(shop.judged(expect=1))
    assert [name for name, verdict in after.items() if verdict != "pass"] == ["refund"]


def test_failed_runs_the_cases_that_failed_last_time(shop):
    assert "have not run here yet" in shop.run("run", "--failed", expect=2).stderr
    shop.bless()
    shop.say(hours=NEW_HOURS)
    shop.run("run", expect=1)

    assert verdicts(shop.judged("--failed", expect=1)) == {"hours": "fail"}
    shop.say()
    assert verdicts(shop.judged("--failed")) == {"hours": "pass"}
    assert "no case failed" in shop.run("run", "--failed", expect=2).stderr
    shop.run("bless", expect=0)


def test_a_dry_run_estimates_from_the_baseline_and_calls_nothing(shop, model):
    agent = "{agent: llm://gpt-4o-mini, system_prompt: Help.}"
    cases = "cases:\n  - {id: a, inputs: {q: hi}}\n"
    shop.write("evals/shop.yaml", f"name: shop\nagent: {agent}\n{cases}")
    shop.env = model.env
    spent = shop.judged().json["total_cost"]
    shop.run("bless", expect=0)
    shop.edit("evals/shop.yaml", "cases:\n", "samples: 3\ncases:\n  - {id: new, inputs: {q: ho}}\n")

    planned = shop.judged("--dry-run").json
    text = shop.run("run", "--dry-run", expect=0).stdout

    assert spent > 0
    assert [case["estimated_cost"] for case in planned["cases"]] == [None, pytest.approx(3 * spent)]
    assert (planned["tries"], planned["estimated_cost"]) == (6, None)
    assert "Would run 2 cases in 6 tries, or up to 36 with retries and further samples." in text
    assert "and 1 case of unknown cost" in text
    assert len(model.requests) == 1
    shop.edit("evals/shop.yaml", "samples", "sampels")
    shop.run("run", "--dry-run", expect=2)
