import os
import py_compile
import threading
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.core.diagnostics import Location
from driftgate.runner.workers.pool import Target
from driftgate.runner.workers.process import KEPT_BYTES, CappedLog


def call(bench, name, arguments=None, *, folder=".", kind="function", timeout_s=60):
    target = Target(kind, name, folder)
    given = {} if arguments is None else arguments
    return bench.pool.call(target, given, session=bench.session(), timeout_s=timeout_s)


def test_a_worker_is_reused_with_its_event_loop(bench):
    bench.write(
        "app.py",
        """
        import asyncio, os
        async def answer(question):
            return [question, os.getpid(), id(asyncio.get_running_loop())]
        """,
    )
    first, second = (call(bench, "app:answer", {"question": "né"}).value for _ in range(2))
    assert second == ["né", *first[1:]]
    assert first[1] != os.getpid()


def test_results_become_json(bench):
    bench.write(
        "app.py",
        """
        import dataclasses, datetime, enum, pydantic
        class Model(pydantic.BaseModel):
            day: datetime.date
        class Tone(enum.Enum):
            WARM = "warm"
        @dataclasses.dataclass
        class Reply:
            model: Model
            tone: Tone
            tags: set
        def answer():
            return Reply(Model(day="2026-01-02"), Tone.WARM, {"b", "a"})
        """,
    )
    expected = {"model": {"day": "2026-01-02"}, "tone": "warm", "tags": ["a", "b"]}
    assert call(bench, "app:answer").value == expected


def test_each_fault_costs_one_call_and_names_its_cause(bench):
    bench.write("broken.py", "x = 1\ndef (\n")
    bench.write("needy.py", "import not_installed\n")
    bench.write(
        "app.py",
        """
        import json, os, signal, sys
        def raises(): json.loads("{")
        def exits(): sys.exit(0)
        def dies(): print("last words"); os._exit(0)
        def killed(): os.kill(os.getpid(), signal.SIGKILL)
        def opaque(): return object()
        def huge(): return "x" * 10_000_001
        def deep(): return json.loads("[" * 150 + "]" * 150)
        def asks(): return input()
        def wants(question): pass
        def closes(): sys.stdout.close(); raise ValueError("closed")
        def fine(): print("hello"); return 1
        """,
    )
    for name, message, location in [
        ("app:raises", "JSONDecodeError", Location("app.py", 2)),
        ("app:exits", "called exit(0)", Location("app.py", 3)),
        ("app:dies", "exited with code 0", None),
        ("app:killed", "signal 9", None),
        ("app:opaque", "object of type object", None),
        ("app:huge", "limit of 10 MB", None),
        ("app:deep", "limit of 100 levels", None),
        ("app:asks", "EOFError", Location("app.py", 9)),
        ("app:wants", "'question'", None),
        ("app:closes", "closed", Location("app.py", 11)),
        ("app:absent", "has no 'absent'", None),
        ("broken:f", "SyntaxError", Location("broken.py", 2)),
        ("needy:f", "No module named 'not_installed'", Location("needy.py", 1)),
    ]:
        called = call(bench, name)
        assert message in called.error.message, name
        assert called.error.location == location, name
        assert (call(bench, "app:fine").value, call(bench, "app:fine").log) == (1, "hello\n")
    assert call(bench, "app:dies").log == "last words\n"


def test_a_time_out_names_the_line_and_kills_the_children(bench, eventually, is_gone):
    bench.write(
        "é/app.py",
        """
        import re, subprocess
        def start(): return subprocess.Popen(["sleep", "600"]).pid
        def spin(): re.match("(a+)+$", "a" * 99 + "b")
        """,
    )
    child = call(bench, "app:start", folder="é").value
    called = call(bench, "app:spin", folder="é", timeout_s=0.5)
    assert called.timed_out
    assert called.error.location == Location("é/app.py", 3)
    eventually(lambda: is_gone(child))


def test_an_exit_is_noticed_while_a_forked_child_lives_on(bench):
    bench.write(
        "app.py", "import os, time\ndef f():\n    os._exit(3) if os.fork() else time.sleep(600)"
    )
    assert "exited with code 3" in call(bench, "app:f").error.message


def test_closing_ends_a_call_in_progress(bench, eventually):
    bench.write("app.py", "import time\ndef wait():\n    open('started', 'w')\n    time.sleep(600)")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(call, bench, "app:wait")
        eventually((bench.project.path / "started").exists)
        threading.Thread(target=bench.pool.close).start()
        assert "signal 9" in waiting.result().error.message
    assert "stopped" in call(bench, "app:wait").error.message


def test_folders_keep_their_own_modules_of_one_name(bench):
    for folder in ("a", "b"):
        bench.write(f"{folder}/lib/helper.py", f"calls = [{folder!r}]")
        bench.write(
            f"{folder}/app.py",
            "def f():\n    from lib.helper import calls\n    return calls",
        )
    values = [call(bench, "app:f", folder=folder).value for folder in "aba"]
    assert values == [["a"], ["b"], ["a"]]


def test_bytecode_is_neither_read_nor_written(bench):
    bench.write("fresh/other.py", "")
    file = bench.write("app.py", "import fresh.other\ndef f(): return 30")
    py_compile.compile(file)
    times = file.stat().st_atime_ns, file.stat().st_mtime_ns
    bench.project.edit("app.py", "30", "14")
    os.utime(file, ns=times)
    assert call(bench, "app:f").value == 14
    assert not (bench.project.path / "fresh/__pycache__").exists()


def test_another_python_sees_the_harness_and_nothing_else(make_bench, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    bench = make_bench(
        python=str(tmp_path / "bare/bin/python"),
        **{"INPUT_GITHUB-TOKEN": "x", "ACTIONS_RUNTIME_TOKEN": "x", "OPENAI_API_KEY": None},
        PYTHONOPTIMIZE="2",
        LANG="C",
    )
    attempt = bench.attempt(
        """
        import importlib.util, os
        for name in ("pydantic", "driftgate.model", "worker", "driftgate.harness"):
            ev.metric(name, bool(importlib.util.find_spec(name)))
        print("né", [n for n in os.environ if n.startswith(("INPUT_", "ACTIONS_"))])
        assert not os.environ["OPENAI_API_KEY"]
        """
    )
    assert [each.name for each in attempt.snapshot.metrics if each.value] == ["driftgate.harness"]
    assert attempt.log == "né []\n"
    assert "driftgate-placeholder" in attempt.failed_asserts[0].reason


@pytest.mark.parametrize(
    ("kind", "methods", "expected"),
    [
        ("langchain", "def invoke(s, x): return {'said': x}", '{"said": "hi"}'),
        ("langchain", "invoke = None\n  async def ainvoke(s, x): return N(content=x)", "hi"),
        ("crewai", "def kickoff(s, *, inputs): return N(raw=inputs)", "hi"),
        ("autogen", "async def run(s, *, task): return N(messages=[0, N(content=task)])", "hi"),
    ],
)
def test_framework_agents_give_text(bench, kind, methods, expected):
    source = f"from types import SimpleNamespace as N\nclass A:\n  {methods}\nagent = A()"
    bench.write("pkg/agents.py", source)
    assert call(bench, "pkg.agents.agent", "hi", kind=kind).value == expected


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ("return {'messages': [*x['messages'], N(type='ai', content='yes')]}", "yes"),
        ("return {'messages': [*x['messages'], {'role': 'assistant', 'content': 'yes'}]}", "yes"),
        ("return {**x, 'output': 'yes'}", "yes"),
        ("return N(content=x[0]['content'] + '!')\n  _convert_input = None", "hi!"),
        ("return {**x, 'answer': 'yes'}", None),
    ],
)
def test_a_langchain_turn_gives_its_reply_and_never_the_users_words(bench, body, reply):
    source = f"from types import SimpleNamespace as N\nclass A:\n  def invoke(s, x): {body}"
    bench.write("lc.py", f"{source}\nagent = A()")
    result = bench.pool.call(
        Target("langchain", "lc.agent", "."),
        {"messages": [{"role": "user", "content": "hi"}]},
        session=bench.session(),
        timeout_s=60,
        optional={"conversation_id": "c"},
    )
    assert result.value == reply
    assert reply or "does not end with a reply" in result.error.message


def test_a_tool_is_described_by_its_signature(bench):
    bench.write(
        "tools.py",
        '''
        from __future__ import annotations
        from typing import Literal
        def find(id: int, note, tags: list[str] | None = None, how: Literal["a"] = "a",
                 odd: Unknown = 0, **rest):
            """Finds an order."""
        ''',
    )
    target = Target("function", "tools.find", ".")
    assert bench.pool.describe(target, session=bench.session(), timeout_s=60).value == {
        "name": "find",
        "description": "Finds an order.",
        "parameters": {
            "type": "object",
            "properties": {
                "id": {"type": "integer"},
                "note": {"type": "string"},
                "tags": {"type": "array", "items": {"type": "string"}},
                "how": {"enum": ["a"]},
                "odd": {},
            },
            "required": ["id", "note"],
        },
    }


@given(st.integers(0, 3 * KEPT_BYTES // 10), st.integers(500, 50_000))
def test_the_log_keeps_both_ends_and_splits_no_word(words, chunk):
    printed = b"".join(b"word%07d " % number for number in range(words))
    log = CappedLog()
    for start in range(0, len(printed), chunk):
        log.add(printed[start : start + chunk])
    kept = [
        word for line in log.text().split("\n") if "left out" not in line for word in line.split()
    ]
    assert set(kept) <= set(printed.decode().split())
    assert kept[:1] + kept[-1:] == printed.decode().split()[:1] + printed.decode().split()[-1:]
    assert len(log.text()) < 2 * KEPT_BYTES + 50
