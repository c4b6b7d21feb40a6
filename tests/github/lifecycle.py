"""A change from its red check to its merge, shared by the command's and the image's tests."""

import re
import subprocess

from tests.github.shop import NEW_REFUND, accept, gate_comment, suite, verdicts
from tests.support.process import sealed_environment

BOTH_PASS = {"refund": "pass", "shipping": "pass"}


def catch_accept_and_merge(hub, model):
    """Returns the red check."""
    first = hub.push("main", suite()).execute(expect=0)
    assert verdicts(first) == {"refund": "no_baseline", "shipping": "no_baseline"}
    old_version = first.outputs["baseline-version"]

    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    red = pr.run.execute(expect=1)
    assert verdicts(red) == {"refund": "fail", "shipping": "pass"}
    assert red.outputs["baseline-version"] == old_version
    cause, failure = red.annotations
    assert {(each.level, each.file) for each in (cause, failure)} == {("error", "evals/shop.yaml")}
    for expected in ("❌", "Store credit", f"/driftgate accept {pr.head}", old_version[:12]):
        assert expected in gate_comment(pr)
    assert red.outputs["report-url"] in gate_comment(pr)
    assert red.outputs["report-url"] in red.summary

    calls = len(model.requests)
    accepted, rerun = accept(hub, pr)
    assert (accepted.code, rerun.code) == (0, 0), accepted.log + rerun.log
    assert len(model.requests) == calls
    assert verdicts(rerun) == BOTH_PASS
    assert "✅" in gate_comment(pr) and "❌" not in gate_comment(pr)
    assert "maintainer accepted" in pr.comments[-1].body
    new_version = accepted.outputs["baseline-version"]
    assert rerun.outputs["baseline-version"] == new_version != old_version

    other = hub.open_pull("docs", {"README.md": "Hello\n"})
    assert other.run.execute(expect=0).outputs["baseline-version"] == old_version

    squash = pr.merge("squash")
    later = hub.push("main", {"NOTES.md": "Later\n"})
    for run in (later, squash, other.update_branch()):
        step = run.execute(expect=0)
        assert verdicts(step) == BOTH_PASS
        assert step.outputs["baseline-version"] == new_version
        assert step.warnings == []
    return red


def reproduce_commands(red):
    blocks = re.findall(r"^`{3,}\w*\n(.*?)^`{3,}$", red.summary, re.MULTILINE | re.DOTALL)
    return next(block for block in blocks if " reproduce " in block)


def paste(hub, red, functions="", **variables):
    """Pastes a red check's commands into a shell, in a fresh checkout and with no key.
    `gh` is a function that takes the artifact from the stand-in."""
    laptop = hub.path / "laptops" / str(red.run.id)
    for name, artifact in red.artifacts.items():
        (laptop / name).mkdir(parents=True)
        for file, data in artifact.files.items():
            (laptop / name / file).write_bytes(data)
    gh = f'gh() {{ test "$3" = {red.run.id}; cp -r "{laptop}/$7" "$9"; }}'
    return subprocess.run(
        ["bash", "-ec", "\n".join([gh, functions, reproduce_commands(red)])],
        cwd=hub.checkout(red.run.sha, laptop / "checkout"),
        env=sealed_environment(OPENAI_API_KEY="", **variables),
        capture_output=True,
        encoding="utf-8",
    )
