import pytest
import yaml

from driftgate.core.diagnostics import NoVerdict
from driftgate.github.inputs import DEFAULTS, Inputs
from tests.github.shop import NEW_REFUND, results, suite
from tests.support.process import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))


def settings(**given):
    variables = {f"INPUT_{name.upper().replace('_', '-')}": text for name, text in given.items()}
    return Inputs(variables).settings()


def test_the_image_has_the_defaults_of_action_yml():
    declared = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}

    assert DEFAULTS | {name: declared[name] for name in ("github-token", "image")} == declared


def test_a_step_gives_every_output(first):
    assert set(ACTION["outputs"]) == set(first.outputs)


def test_inputs_are_read_as_people_type_them():
    read = settings(
        paths=" evals/a.yaml,\r\n'my evals/#1' ", strict_baseline="True", pr=" #12", install=""
    )

    assert read.run.paths == ("evals/a.yaml", "my evals/#1")
    assert (read.run.strict_baseline, read.pr, read.run.install) == (True, 12, None)
    assert settings(working_directory="./services/a/").gate == "services-a"


@pytest.mark.parametrize(
    "name, text",
    [
        ("parallel", "0"),
        ("timeout", "0"),
        ("timeout", "10m"),
        ("strict_baseline", "yes"),
        ("regression_threshold", "5%"),
        ("regression_threshold", "nan"),
        ("weakened", "block"),
        ("pr", "main"),
        ("cases", "it's"),
    ],
)
def test_a_bad_input_is_named(name, text):
    with pytest.raises(NoVerdict, match=f"`{name.replace('_', '-')}`"):
        settings(**{name: text})


def test_a_step_that_is_set_up_wrongly_says_how(hub):
    run = hub.push("main", suite())
    for inputs, cause in [
        ({"command": "test"}, "one of run, bless, merge"),
        ({"working-directory": "nowhere"}, "actions/checkout"),
        ({"pr": 1}, "command: bless"),
    ]:
        step = run.execute(inputs, expect=2)
        assert cause in step.errors[0] and cause in step.summary
        assert step.outputs["verdict"] == "error"

    target = hub.queue_run("pull_request_target", "refs/heads/main", run.sha, {})
    assert "`pull_request_target`" in target.execute(expect=2).errors[0]


def test_a_checkout_of_the_head_is_compared_from_where_it_branched(hub, first):
    branched = hub.tip("main")
    hub.push("feature", {"README.md": "Hello\n"})
    hub.push("main", suite(refund=NEW_REFUND))
    hub.dispatch().execute(expect=0)
    pr = hub.open_pull("feature")

    assert results(pr.run.execute(checkout=pr.head, expect=0))["base_commit"] == branched
    assert "the checkout is at" in pr.run.execute(checkout=branched, expect=2).errors[0]
