import json
from collections import Counter

from driftgate.gate.bundle.contents import read_bundle
from driftgate.results.baselines import BaseCase, BaseRun
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.store.remote import PathRemote
from driftgate.store.store import Store


def scripted(**replies):
    """An `answer` that gives each question its replies in turn, and then keeps to the last."""
    asked = Counter()

    def answer(body):
        question = body["q"] if "q" in body else body["messages"][-1]["content"].split()[-1]
        own = replies.get(question, ["right"])
        asked[question] += 1
        return own[min(asked[question], len(own)) - 1]

    return answer


def write_suite(project, agent, cases, **settings):
    """`cases` maps each id, which is also its question, to the case's own settings."""
    asserts = [{"type": "contains", "value": "right"}]
    entries = [
        {"id": name, "inputs": {"q": name}, "asserts": asserts, **own}
        for name, own in cases.items()
    ]
    suite = {"name": "s", "agent": agent, **settings, "cases": entries}
    project.write("evals/s.yaml", json.dumps(suite, indent=1))


def record_base(project, first_tries, confirm):
    """Commits, and saves the record of `write_suite`'s cases that a run on the base leaves."""
    project.write(".gitignore", ".driftgate/\n")
    commit = project.commit()
    (project.path / ".driftgate").mkdir(exist_ok=True)
    store = Store(PathRemote(project.path / ".driftgate/driftgate.db"))
    asserts = ({"type": "contains", "value": "right"},)
    cases = [
        BaseCase(
            CaseKey("s", name),
            Definition("evals/s.yaml", inputs={"q": name}, asserts=asserts, confirm=confirm),
            passed,
        )
        for name, passed in first_tries.items()
    ]
    total, passed = len(cases), sum(first_tries.values())
    when = "2026-01-01T00:00:00.000000+00:00"
    record = BaseRun(when, "main", commit, "default", ("evals",), total, passed, 0.0, 0)
    store.shared.base_runs.add(record, cases)
    store.save()


def findings(outcome, kind):
    return [finding for finding in outcome.json["findings"] if finding["kind"] == kind]


def verdicts(outcome):
    return {name: case["verdict"] for name, case in outcome.cases.items()}


def result(project, folder="out"):
    return read_bundle(project.path / folder).run


def kinds(outcome):
    return [each["kind"] for each in outcome.json["findings"] if each["kind"] != "store_new"]
