"""Python checks, in a real worker."""

from driftgate.harness.messages import Check, Checked, Target

CHECKS = """
    import math, numpy
    assert math.pi
    def holds(output): return "kept" in output
    async def scores(output, row): return row["score"]
    def takes_all(**given): return numpy.float32(len(given))
    def asserts(output):
        assert len(output) > 100, "too short"
    def long(output):
        assert 'y' in output * 999
    def forgets(output): pass
    def not_a_number(output): return math.nan
    def text(output): return "yes"
    def raises(output): return {}[output]
    def wants_more(answer): return True
"""


def test_an_answer_a_failed_assert_and_an_error_are_told_apart(bench):
    def check(name):
        target, offered = Target("function", f"checks:{name}", "."), {"output": "kept", "row": row}
        return bench.pool.run(Check(target, offered), session=bench.session(), timeout_s=60)

    row = {"score": 0.25}
    bench.write("checks.py", CHECKS)
    assert check("holds").value == Checked(True, ["output"])
    assert check("scores").value == Checked(0.25, ["output", "row"])
    assert check("takes_all").value.result == 2
    failure = check("asserts").value.failed_assert
    assert failure.message.startswith("assert len(output) > 100: too short (len(output) = 4")
    assert failure.line == 7
    assert "= 'keptkept" in check("long").value.failed_assert.message
    for name, said in [
        ("forgets", "returned None"),
        ("not_a_number", "returned nan"),
        ("text", "returned a str"),
        ("raises", "KeyError"),
        ("wants_more", "'answer'"),
    ]:
        assert said in check(name).error.message
