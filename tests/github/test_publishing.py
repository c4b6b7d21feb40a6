"""What a check says in GitHub, also when it may not write or has too much to say."""

import zlib

from tests.github.shop import NEW_REFUND, accept, answer, gate_comment, suite, verdicts
from tests.support.process import DUMMY_KEY, Project

AT_ONCE = {"retry-after": 0}


def test_a_late_run_of_an_older_commit_leaves_the_comment_alone(hub, first):
    pr = hub.open_pull("stricter", suite())
    older = pr.run
    pr.push(suite(refund=NEW_REFUND)).execute(expect=1)
    red = gate_comment(pr)

    older.execute(expect=0)

    assert gate_comment(pr) == red


def test_bundles_and_reports_expire_before_the_backup(hub):
    run = hub.push("main", suite())
    run.execute({"retention-days": 3}, expect=0)
    hub.pass_days(4)

    assert [each.name[:19] for each in run.artifacts if not each.expired] == ["driftgate-baselines"]


def test_a_run_that_cannot_start_does_not_leave_a_green_comment(hub, first):
    pr = hub.open_pull("typo", {"README.md": "Hello\n"})
    pr.run.execute(expect=0)

    pr.run.rerun().execute({"parallel": "many"}, expect=2)
    assert "many" in gate_comment(pr) and "✅" not in gate_comment(pr)

    step = pr.push(suite(extra="treshold: 1\n")).execute(expect=2)

    assert (step.annotations[0].file, step.annotations[0].line) == ("evals/shop.yaml", 11)
    assert "treshold" in gate_comment(pr) and "✅" not in gate_comment(pr)
    (refused,) = accept(hub, pr)
    assert "has no verdict" in refused.errors[0]


def test_a_fork_gets_its_verdict_from_a_fixture_and_one_warning(hub, model, first, tmp_path):
    files, local = suite(refund=NEW_REFUND), Project(tmp_path / "local")
    for name, text in files.items():
        local.write(name, text)
    local.run("run", "--record", "fixture.json", env=model.env, expect=0)
    files["fixture.json"] = (local.path / "fixture.json").read_text(encoding="utf-8")
    pr = hub.open_pull("stricter", files, fork=True)

    step = pr.run.execute({"replay": "fixture.json"}, expect=1)

    assert verdicts(step) == {"refund": "fail", "shipping": "pass"}
    assert len(step.errors) == 2 and "Store credit" in step.summary
    (warning,) = step.warnings
    assert "comment" in warning and pr.comments == []
    assert accept(hub, pr)[-1].code == 0


def test_outages_are_retried_and_one_that_lasts_only_warns(hub, first):
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    hub.rate_limit("GET .*/comments", times=2)
    hub.fail("POST .*/comments", 502, after=True, headers=AT_ONCE)
    assert pr.run.execute(expect=1).warnings == []
    assert "❌" in gate_comment(pr)

    for pattern in "CreateArtifact", "/comments":
        hub.fail(pattern, 503, times=1000, headers=AT_ONCE)
    del hub.requests[:]
    step = pr.run.rerun().execute(expect=1)

    assert len(step.warnings) == 1 and len(hub.requests) < 40
    assert "gh run download" not in step.summary and step.outputs["report-url"] == ""


def test_a_key_that_the_agent_echoes_is_kept_nowhere(hub, model):
    model.answer = lambda body: f"{answer(body)} {DUMMY_KEY}"
    steps = [hub.push("main", suite()).execute(expect=0)]
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    steps += [pr.run.execute(expect=1)]
    said = gate_comment(pr)
    steps += accept(hub, pr)

    kept = [*(entry.blob.data for entry in hub.caches), *(each.data for each in hub.artifacts)]
    kept += (data for each in hub.artifacts for data in each.files.values())
    kept += (text.encode() for step in steps for text in (step.log, step.summary, said))
    everything = b"".join([*kept, *(part for data in kept for part in inflated_parts(data))])
    assert b"Store credit" in b"".join(inflated_parts(hub.caches[-1].blob.data))
    assert DUMMY_KEY.encode() not in everything


def inflated_parts(data):
    for start in (index for index in range(len(data)) if data[index : index + 2] == b"x\x9c"):
        try:
            yield zlib.decompressobj().decompress(data[start:])
        except zlib.error:
            continue


def test_many_regressions_fit_and_stay_text(hub):
    rows = "id\n" + "".join(f"case-{number}\n" for number in range(120))
    text = (
        "name: wide\nagent: python://wide:reply\nthresholds: {min_similarity: 0.9}\n"
        "text_similarity: indel\ncases: [{from: rows.csv}]\n"
    )
    agent = "def reply(id):\n    return {!r} * 20 + id\n"
    files = {"evals/wide.yaml": text, "evals/rows.csv": rows, "evals/wide.py": agent.format("ok\n")}
    hub.push("main", files).execute(expect=0)
    hostile = "```\n::error::x ##[error]y @octocat ![i](http://example.com/i) <img> 日本語😀\n"
    pr = hub.open_pull("wide", {"evals/wide.py": agent.format(hostile)})

    hub.fresh = True  # for the true order of the log
    step = pr.run.execute(expect=1)

    assert step.outputs["failed"] == "120" and step.warnings == []
    assert [command.name for command in step.commands] == ["error"] * 10
    assert "declined" in step.errors[0] and "112 more" in step.errors[-1]
    for page in gate_comment(pr), step.summary:
        assert "120 cases" in page and "/driftgate accept" in page
        assert page.count("<details") == page.count("</details>")


def test_each_gate_of_a_monorepo_has_its_own_baselines_and_comment(hub):
    def under(folder, files):
        return {f"{folder}/{name}": text for name, text in files.items()}

    def both(run):
        return [run.execute({"working-directory": name}, job=name) for name in ("./eu/", "us")]

    both(hub.push("main", {**under("eu", suite()), **under("us", suite(refund=NEW_REFUND))}))
    pr = hub.open_pull("stricter", under("eu", suite(refund=NEW_REFUND)))

    eu, us = both(pr.run)

    assert (eu.code, us.code) == (1, 0)
    assert eu.annotations[0].file == "eu/evals/shop.yaml"
    assert eu.outputs["report"] == "eu/.driftgate/out/eu/report.html"
    assert (eu.workspace / eu.outputs["report"]).is_file()
    assert ["❌" in comment.body for comment in pr.comments] == [True, False]


def test_enterprise_server_is_told_what_to_use_instead(hub):
    hub.server_url = "https://git.example.com"

    assert "s3://" in hub.push("main", suite()).execute(expect=2).errors[0]


def test_dependabot_gets_the_permissions_that_the_workflow_asks_for(hub, model, first):
    pr = hub.open_pull("bump", {"README.md": "Hello\n"}, author="dependabot[bot]")

    assert pr.run.execute(env=model.env, expect=0).warnings == []
    assert "✅" in gate_comment(pr)
