import pytest

from driftgate.core.diagnostics import Location
from driftgate.results.snapshot import Metric, ToolCall
from tests.support.model_server import Reply
from tests.support.process import DUMMY_KEY

PRICE = "price={'input': 1e6, 'output': 1e6}"


def statuses(attempt):
    return [(each.id, each.status) for each in attempt.snapshot.subcases]


def test_a_failed_assert_shows_its_line_and_both_values(bench):
    attempt = bench.attempt(
        """
        got, calls = "Cusco", iter(["Lima"])
        assert got
        assert got == next(calls), "wrong city"
        assert False
        """
    )
    assert attempt.error is None
    assert [(each.index, each.status, each.location.line) for each in attempt.asserts] == [
        (1, "failed", 6),
        (0, "passed", 5),
        (2, "skipped", 7),
    ]
    assert attempt.asserts[0].reason == (
        "assert got == next(calls): wrong city\n  got = 'Cusco'\n  next(calls) = 'Lima'"
    )


def test_what_is_shown_of_other_asserts(bench):
    bench.write("evals/helper.py", "def check(n):\n    assert 0 < n < 1 / 1 < 1 / 0")
    attempt = bench.attempt(
        """
        import os, helper
        with ev.case("helper"):
            helper.check(7)
        with ev.case("long"):
            old, new = "a" * 5000 + "old" + "z" * 5000, "a" * 5000 + "new" + "z" * 5000
            assert (old
                    == new)
        with ev.case("secret"):
            assert "x" * 390 + os.environ["OPENAI_API_KEY"] is None
        """
    )
    helper, long, secret = attempt.failed_asserts
    assert (helper.location, helper.index) == (Location("evals/helper.py", 2), None)
    assert "n = 7" in helper.reason
    assert "aoldz" in long.reason and "anewz" in long.reason and len(long.reason) < 1000
    assert DUMMY_KEY[:8] not in repr(attempt) and "[redacted" in secret.reason


def test_subcases_go_on_after_a_failure_and_sum_up_their_metrics(bench):
    attempt = bench.attempt(
        """
        for n in (1, 2, 3, 4):
            with ev.case(n):
                ev.metric("odd", n % 2 == 1)
                ev.metric("size", n, better="lower", tolerance=0.5)
                if ev.skip_if(n == 4, "later"):
                    continue
                assert n == 2
        assert ev.case(1, lambda: None) == (True, None)
        assert ev.case("raises", lambda: {}["k"]) == (False, "KeyError: 'k'")
        """
    )
    assert statuses(attempt) == [
        *[("1", "failed"), ("2", "passed"), ("3", "failed"), ("4", "skipped")],
        *[("1 #2", "passed"), ("raises", "failed")],
    ]
    assert attempt.snapshot.metrics == (
        Metric("odd", "bool", 3, 2 / 3),
        Metric("size", "number", 3, 2, "lower", 0.5),
    )
    assert not attempt.errored
    assert [(each.location.line, each.reason) for each in attempt.failed_asserts] == [
        (10, "subcase 1: assert n == 2\n  n = 1\n  also in 3"),
        (12, "subcase raises: KeyError: 'k'"),
    ]


def test_async_subcases_keep_their_own_metrics(bench):
    attempt = bench.attempt(
        """
        import asyncio
        async def one(n):
            await asyncio.sleep(0)
            ev.metric("n", n)
            assert n
        results = await asyncio.gather(*(ev.case(n, lambda n=n: one(n)) for n in (0, 1)))
        print([ok for ok, _ in results])
        """,
        head="async def",
    )
    assert [each.metrics for each in attempt.snapshot.subcases] == [{"n": 0}, {"n": 1}]
    assert attempt.log == "[False, True]\n"


def test_fail_if_ends_the_block_from_within_a_subcase(bench):
    attempt = bench.attempt(
        """
        with ev.case("outer"), ev.case("inner"):
            ev.fail_if(False)
            ev.fail_if(True, "unsafe")
        ev.metric("reached", True)
        """
    )
    [failed] = attempt.failed_asserts
    assert (failed.type, failed.location.line, failed.index) == ("fail_if", 6, 1)
    assert statuses(attempt) == [("outer", "failed"), ("inner", "failed")]
    assert (attempt.error, attempt.snapshot.metrics) == (None, ())


def test_a_failure_cannot_be_lost(bench):
    for body in [
        "import concurrent.futures as c\ndef f(n): assert n\n"
        "with c.ThreadPoolExecutor() as pool: pool.map(f, [1, 0])",
        "try:\n    ev.fail_if(True)\nexcept BaseException:\n    pass",
        "import threading as t\ndef f(): assert 0\nt = t.Thread(target=f)\nt.start(); t.join()",
    ]:
        assert bench.attempt(body).failed_asserts, body


def test_an_assert_that_the_script_catches_is_its_own_affair(bench):
    attempt = bench.attempt(
        """
        for tries in (1, 2):
            try:
                assert tries == 2, "again"
            except AssertionError as error:
                print(error)
        """
    )
    assert (attempt.blessable, attempt.log) == (True, "again\n")


def test_a_block_that_checked_nothing_is_an_error(bench):
    bench.write("evals/empty.jsonl", "\n \n")
    bench.write("evals/bad.jsonl", "1\n\n{oops}\n")
    for body, message, line in [
        ("1 / 0", "ZeroDivisionError", 4),
        ("raise SystemExit(0)", "exit(0)", 4),
        ("yield\nassert False", "`yield`", 2),
        ("ev.metric('m', float('nan'))", "metric 'm' is nan", 4),
        ("ev.metric('m', 1, better='more')", 'better="higher"', 4),
        ("ev.metric('m', True, better='lower')", "is for numbers", 4),
        ("ev.load_jsonl('absent.jsonl')", "cannot read absent.jsonl", 4),
        ("ev.load_jsonl('bad.jsonl')", "bad.jsonl:3 is not JSON", 4),
        ("for row in ev.load_jsonl('empty.jsonl'): assert row", "empty.jsonl has no rows", 2),
        ("for row in []: ev.case(row, print)", "no subcase ran", 2),
        ("assert 1\nwith ev.case('a'): ev.skip_if(1, 'no key')", "skipped (a: no key)", 2),
        ("ev.case('a')", "did not run to its end", 2),
        ("async def f(): assert False\nev.case('a', f)", "did not run to its end", 2),
    ]:
        attempt = bench.attempt(body)
        assert message in attempt.error.message, body
        assert attempt.error.location == Location("evals/s.py", line), body
        assert attempt.snapshot.status == "failed"


def test_jsonl_as_windows_saves_it(bench):
    bench.project.write("evals/é.jsonl", '\ufeff{"a": "x\u2028é"}\r\n\r\n[2]')
    attempt = bench.attempt("assert ev.load_jsonl('é.jsonl') == [{'a': 'x\\u2028é'}, [2]]")
    assert attempt.blessable


def test_each_block_starts_afresh_in_the_same_worker(bench):
    bench.write("state.py", "seen = []")
    block = """
        @evaluate("{}")
        def block(ev):
            print(os.getpid(), own, state.seen, os.environ.get("LEFT"), os.listdir().count("evals"))
            own.append(1); state.seen.append(1); os.environ["LEFT"] = "1"; os.chdir("evals")
    """
    head = """
        import os, state
        from driftgate import evaluate
        own = []
    """
    bench.write("evals/s.py", head + block.format("a") + block.format("b"))
    first, second = bench.attempts("evals/s.py")
    assert first.log == second.log
    assert first.log.endswith(" [] [] None 1\n")


def test_a_block_made_out_of_sight_is_an_error(bench):
    bench.write("maker.py", "from driftgate import evaluate\ndef make(): evaluate('hidden')(print)")
    shown = "from driftgate import evaluate\n@evaluate('shown')\ndef f(ev): pass\n"
    bench.write("evals/beside.py", shown)
    bench.write("evals/s.py", f"{shown}import beside")
    assert bench.attempts("evals/s.py")[0].blessable
    bench.write("evals/s.py", f"{shown}import maker\nmaker.make()")
    [attempt] = bench.attempts("evals/s.py")
    assert "'hidden', made at maker.py:2, would never run" in attempt.error.message


def test_turns_are_metered_and_judges_are_kept_out_of_the_cost(make_bench, model):
    model.answer = lambda body: Reply(tool_calls=[("find", {"id": 7})]) if "tools" in body else "ok"
    attempt = make_bench(**model.env).attempt(
        f"""
        first = ev.turn(model="gpt-x", system="s", user="u", tools=[{{"name": "find"}}], {PRICE})
        assert (first.status, first.calls[0].args) == ("tool_calls", {{"id": 7}})
        tokens = []
        judged = ev.judge({{"model": "gpt-x"}}, user="good?", on_stream=tokens.append, {PRICE})
        assert "".join(event.token for event in tokens) == judged.text == "ok"
        assert ev.usage()["cost"] == ev.usage()["tokens"] > first.usage.cost > 0
        print(first.usage.cost)
        ev.budget({{"turns": 2, "tokens": 0, "other": 1}})
        ev.budget(turns=1)
        """
    )
    [failed] = attempt.failed_asserts
    assert (failed.reason, failed.location.line) == (
        "eval.budget exceeded: turns (used 2 > limit 1)",
        12,
    )
    assert attempt.snapshot.cost == float(attempt.log.split()[0])
    assert "ev.budget ignores 'other'" in attempt.warnings[0].message
    assert attempt.snapshot.tool_calls == (ToolCall("find", {"id": 7}),)
    assert [each.name for each in attempt.snapshot.metrics] == [
        f"judge_{name}" for name in ("cost", "input_tokens", "output_tokens", "tokens")
    ]
    assert [each["role"] for each in model.requests[0]["messages"]] == ["system", "user"]
    assert "max_tokens" not in model.requests[1]  # which reasoning would use up


def test_a_cost_budget_without_a_price_is_an_error(make_bench, model):
    bench = make_bench(**model.env)
    attempt = bench.attempt("ev.turn(model='openai/unpriced', user='u')\nev.budget(cost=1)")
    assert "price is unknown" in attempt.error.message
    assert attempt.snapshot.cost is None


def test_a_failed_turn_raises_with_its_kind(make_bench, model):
    model.answer = lambda body: Reply(status=400)
    bench = make_bench(**model.env)
    for options, expected in [
        ("", "validation a turn needs `user` or `messages`"),
        ("user='u', temprature=0", 'did you mean "temperature"'),
        ("messages=[{'role': 'user', 'content': 'u'}]", "content"),
        ("user='u', budget={'turns': 0}", "budget "),
        ("user='u', budget={'time': 0}", "deadline "),
        ("user='u'", "request "),
    ]:
        body = f"try: ev.turn(model='gpt-x', {options})\nexcept LLMError as e: print(e.kind, e)"
        assert expected in bench.attempt(body).log
    assert len(model.requests) == 1
    attempt = bench.attempt("with ev.case('a'): ev.turn(model='gpt-x', user='u')")
    assert attempt.errored and not attempt.failed_asserts


@pytest.mark.parametrize("helper", ["def (", "raise ValueError", "import absent"])
def test_a_broken_helper_is_an_error_at_its_line(bench, helper):
    bench.project.write("evals/helper.py", f"\n\n{helper}")
    bench.project.write(
        "evals/s.py", "import helper, driftgate\n@driftgate.evaluate('b')\ndef b(ev): pass"
    )
    [attempt] = bench.attempts("evals/s.py")
    assert attempt.error.location == Location("evals/helper.py", 3)


@pytest.mark.parametrize(
    ("test", "values"),
    [
        ("reply.startswith('Yes')", ["reply = 'No'"]),
        ("len(reply) > 5", ["len(reply) = 2", "reply = 'No'"]),
        ("re.match('Y', reply.lower())", ["= None", "reply = 'No'", "reply.lower() = 'no'"]),
        ("any(word in reply for word in ('a', 'b'))", ["reply = 'No'"]),
        ("os.environ.get('ABSENT')", ["os.environ.get('ABSENT') = None"]),
    ],
)
def test_a_failed_assert_shows_the_values_that_went_into_its_calls(bench, test, values):
    (result,) = bench.attempt(f"import os, re\nreply = 'No'\nassert {test}").asserts
    shown = result.reason.split("\n")[1:]
    assert all(line.endswith(value) for line, value in zip(shown, values, strict=True))
