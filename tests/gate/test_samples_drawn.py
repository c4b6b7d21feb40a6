"""How many samples a run pays for: --stop-early, a plain break, --max-cost and --samples."""

import pytest

from tests.gate.helpers import kinds, result, verdicts, write_suite

PRICED = {"agent": "llm://openai/m", "config": {"price": {"input": 1000, "output": 0}}}
CALL_COSTS = 0.01  # ten input tokens
NAMES = [f"c{number}" for number in range(10)]
CASES = {name: {} for name in NAMES}
BROKEN = {name: ["wrong"] for name in NAMES}


@pytest.fixture(autouse=True)
def blessed(project, gate):
    write_suite(project, PRICED, CASES, samples=8)
    gate(expect=0)
    project.run("bless", expect=0)


def test_a_run_that_stops_early_reproduces_and_cannot_be_blessed(project, model, gate):
    (notice,) = gate("--stop-early", expect=0).json["findings"]

    assert notice["message"].startswith(f"stopped early, after {len(model.requests)} of 80 samples")
    assert len(model.requests) <= 48
    for flags in [], ["--case", "c0"]:
        project.run("reproduce", "out", "--out", "again", *flags, expect=0)
        assert result(project, "again").cases[0].count == result(project).cases[0].count
    assert "under --stop-early cannot be blessed" in project.run("bless", expect=2).output
    gate("--stop-early", "--reuse", expect=0)
    assert model.requests == []


def test_what_is_red_or_new_or_critical_or_free_gets_all_its_samples(project, model, gate):
    def undrawn(*flags, expect, **replies):
        gate("--stop-early", *flags, expect=expect, **replies)
        return [case.key.case_id for case in result(project).cases if case.sampling.undrawn]

    assert undrawn("--reuse", expect=0) == model.requests == []
    assert undrawn("--shard", "1/2", expect=0) == []
    write_suite(project, PRICED, CASES | {"c0": {"critical": True}}, samples=8)
    assert undrawn(expect=0) == NAMES[1:]
    assert undrawn(expect=1, c0=["right"] * 7 + ["wrong"]) == []
    write_suite(project, PRICED, CASES | {"new": {}}, samples=8)
    assert undrawn(expect=0) == []


def test_a_plain_break_draws_no_further_samples_and_a_shard_those_of_one_case(project, model, gate):
    assert "suite_declined" in kinds(gate(expect=1, **BROKEN))
    assert len(model.requests) == 80
    project.run("reproduce", "out", "--case", "c0", expect=1)

    gate("--shard", "1/1", expect=1, **BROKEN)
    assert sum(bool(case.sampling.further) for case in result(project).cases) == 1


def test_a_verdict_that_is_certain_at_the_cost_limit_stands(project, model, gate):
    limit = ("--max-cost", 20 * CALL_COSTS - 0.001)
    assert kinds(gate(*limit, expect=2)) == ["cannot_judge"]
    assert kinds(gate(*limit, expect=2, c0=["wrong", "right"])) == ["cannot_judge"]

    assert kinds(gate(*limit, expect=1, **BROKEN))[0] == "cost_limit"

    assert len(model.requests) == 20 and not result(project).commands.accept
    assert (
        "under --max-cost cannot be blessed"
        in project.run("bless", "--case", "c0", expect=2).output
    )


def test_samples_overrides_the_suites_and_cannot_be_blessed(project, model, gate):
    assert kinds(gate("--samples", 2, expect=0)) == ["notice"]
    assert len(model.requests) == 20
    assert "under --samples 2 cannot be blessed" in project.run("bless", expect=2).output
    assert "from 1 to 100" in project.run("run", "--samples", 0, expect=2).output

    write_suite(project, PRICED, CASES)
    assert verdicts(gate("--samples", 3, "--case", "c0", expect=1, c0=["right", "wrong"])) == {
        "c0": "fail"
    }


def test_a_dry_run_prices_the_model_that_will_be_called_and_covers_further_samples(project):
    def estimate(agent, *flags):
        write_suite(project, agent, CASES, samples=8)
        planned = project.run("run", "--dry-run", "--json", *flags, expect=0).json
        return planned["estimated_cost"], planned["highest_cost"]

    assert estimate(PRICED) == pytest.approx((80 * CALL_COSTS, 380 * CALL_COSTS))
    assert estimate(PRICED, "--samples", 2)[0] == pytest.approx(20 * CALL_COSTS)
    small, large = (estimate(f"llm://{name}") for name in ("gpt-4o-mini", "gpt-4o"))
    assert small[0] == pytest.approx(80 * 4.5e-6) and large[0] > 10 * small[0]
    assert estimate("llm://gpt-4o-mini", "--model", "gpt-4o-mini=gpt-4o") == large
    assert estimate("llm://openai/unheard-of") == (None, None)
