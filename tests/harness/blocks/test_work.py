"""Failures that nobody reads, and work that never ends, fail a block. Handled ones do not."""

import pytest

HEAD = """
import asyncio, contextlib, multiprocessing, sys, threading, time
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, ThreadPoolExecutor, wait
from multiprocessing.pool import ThreadPool
from driftgate import evaluate
import app

fork = multiprocessing.get_context("fork")
def check(n=0):
    time.sleep(0.02)
    assert n
def boom(n=0): return 1 / n
def slow(): time.sleep(60)
async def acheck(n=0):
    await asyncio.sleep(0.01)
    assert n
async def aboom(): return 1 / 0
async def leaves(work): asyncio.ensure_future(work)
"""
APP = """
import asyncio, threading, time
from concurrent.futures import ThreadPoolExecutor
async def answer(n=0): return "hello"
def crash(n): raise ValueError(n)
def use(tool):
    try: tool()
    except Exception: pass
def other_loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
def hedged():
    with ThreadPoolExecutor() as pool:
        pool.submit(crash, 1)
async def logs_later(): asyncio.ensure_future(asyncio.sleep(60))
def heartbeat(): threading.Thread(target=lambda: time.sleep(60), daemon=True).start()
"""
ASSERT, CRASH, UNFINISHED = "assert n", "ZeroDivisionError", "was left unfinished"

FAILING = {
    "ev.case('a', lambda: False)": "it returned False",
    "ev.case('a', lambda: ev.skip_if(0) or ev.fail_if(0) or 1 == 2)": "it returned False",
    "async def f(): return False\nawait ev.case('a', f)": "it returned False",
    "ev.case('a', lambda: ThreadPoolExecutor().submit(bool, 0))": "it returned False",
    "ev.case('a', lambda: (False, 'too long'))": "it returned False: too long",
    "assert ev\nreturn False, 'too long'": "the block returned False: too long",
    "ev.case('a', lambda: map(check, [1]))": "did not run",
    "ev.case('a', lambda: (check() for _ in [1]))": "did not run",
    "with ThreadPoolExecutor() as p: p.map(boom, [1, 0])": CRASH,
    "with ThreadPoolExecutor() as p: p.map(app.crash, [7])": "ValueError: 7",
    "ThreadPoolExecutor().submit(check)": ASSERT,
    "wait([ThreadPoolExecutor().submit(boom)], return_when=FIRST_EXCEPTION)": CRASH,
    "with ev.case('a'): ThreadPoolExecutor().submit(boom)": f"subcase a: {CRASH}",
    "with ProcessPoolExecutor(1, fork) as p: p.map(boom, [0])": CRASH,
    "with ThreadPool(1) as p: p.map_async(boom, [0]).wait()": CRASH,
    "with fork.Pool(1) as p: p.apply_async(boom).wait()": CRASH,
    "p = ThreadPool(1)\np.imap(boom, [1, 0])": CRASH,
    "p = ThreadPool(1)\np.imap_unordered(boom, [1, 0], 2)": CRASH,
    "p = fork.Process(target=boom)\np.start(); p.join()": "exited with code 1",
    "fork.Process(target=lambda: ev.case('a', check)).start()": "exited with code 1",
    "threading.Thread(target=check).start()": ASSERT,
    "threading.Thread(target=lambda: check(), daemon=True).start()": ASSERT,
    "threading.Thread(target=lambda: sys.exit(1)).start()": "exit(1)",
    "class Mock:\n    def __del__(self): check()\nMock()": ASSERT,
    "threading.Timer(0.02, check).start()": ASSERT,
    "threading.Thread(target=slow).start()": UNFINISHED,
    "await asyncio.gather(acheck(1), acheck(), return_exceptions=True)": ASSERT,
    "assert all(await asyncio.gather(acheck(), return_exceptions=True))": ASSERT,
    "await asyncio.gather(aboom(), return_exceptions=True)": CRASH,
    "await asyncio.wait([asyncio.create_task(acheck())], return_when='FIRST_EXCEPTION')": ASSERT,
    "asyncio.run_coroutine_threadsafe(aboom(), app.other_loop())": CRASH,
    "threading.Thread(target=lambda: (slow(), check()), daemon=True).start()": UNFINISHED,
    "asyncio.gather(acheck())": ASSERT,
    "asyncio.create_task(acheck())": ASSERT,
    "await asyncio.wait([asyncio.ensure_future(aboom())])": CRASH,
    "asyncio.create_task(asyncio.sleep(60))": UNFINISHED,
    "asyncio.run(leaves(acheck()))": ASSERT,
    "asyncio.get_running_loop().run_in_executor(None, boom)": CRASH,
    "asyncio.get_running_loop().call_soon(boom)\nawait asyncio.sleep(0)": CRASH,
    "acheck(1)": "acheck() was never awaited",
    "assert 'rude' not in str(app.answer())": "answer() was never awaited",
    "import functools\nfunctools.singledispatch(app.answer)(1)": "answer() was never awaited",
    "global kept\nkept = [acheck(1)]": "acheck() was never awaited",
    "import logging\nh = logging.StreamHandler()\nh.format = lambda r: check()\n"
    "h.emit(logging.makeLogRecord({}))": ASSERT,
    "assert ev\nif ev.skip_if(True, 'no key'): return\nassert 0": "the block was skipped (no key)",
}
PASSING = [
    "ev.case('a', lambda: ev.fail_if(0))\nev.case('b', lambda: ev.skip_if(0))",
    "ev.case('a', lambda: 0)\nev.case('b', lambda: not ev.skip_if(1))",
    "ev.case('a', lambda: (True, 'fine'))\nev.case('b', lambda: (False, False))",
    "for n in (1, 0):\n    if ev.skip_if(not n): continue\n    assert n",
    "if not ev.skip_if(True): check()\ncheck(1)",
    "with contextlib.suppress(ZeroDivisionError): list(ThreadPoolExecutor().map(boom, [0, 0]))",
    "assert ThreadPoolExecutor().submit(boom).exception()",
    "with ThreadPool(1) as p, contextlib.suppress(ZeroDivisionError): p.apply_async(boom).get()",
    "with ThreadPool(1) as p: assert next(p.imap(boom, [1, 0]))",
    "p = fork.Process(target=lambda: sys.exit(3))\np.start(); p.join(); assert p.exitcode == 3",
    "threading.Thread(target=check, args=[1]).start()",
    "threading.Thread(target=slow, daemon=True).start()",
    "[error] = await asyncio.gather(aboom(), return_exceptions=True)\nassert error",
    "with contextlib.suppress(AssertionError): await asyncio.gather(acheck(), acheck())",
    "asyncio.create_task(acheck(1))\nasyncio.create_task(asyncio.sleep(60)).cancel()",
    "with contextlib.suppress(asyncio.TimeoutError): await asyncio.wait_for(acheck(), 0.001)",
    "with contextlib.suppress(ZeroDivisionError): await asyncio.to_thread(boom)",
    "acheck().close()",
    "app.hedged(); app.heartbeat(); asyncio.run(app.logs_later())",
]


def run(bench, body):
    is_async = "asyncio.run" not in body and ("await " in body or "asyncio." in body)
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    bench.write("app.py", APP)
    bench.write("evals/s.py", f"{HEAD}@evaluate('b')\n{'async ' * is_async}def b(ev):\n{lines}")
    [attempt] = bench.attempts("evals/s.py", timeout_s=10)
    return attempt


def said(attempt):
    reasons = [each.reason for each in attempt.asserts if each.status in ("failed", "error")]
    return " ".join([*reasons, attempt.error.message] if attempt.error else reasons)


def test_a_failure_that_nobody_reads_fails_the_block(bench):
    found = {body: said(run(bench, body)) for body in FAILING}
    assert {body: text for body, text in found.items() if FAILING[body] not in text} == {}


def test_what_the_script_handles_or_the_agent_starts_passes(bench):
    found = {body: said(run(bench, body)) for body in PASSING}
    assert {body: text for body, text in found.items() if text} == {}


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("def tool(): assert 0\napp.use(tool)", "app.use caught the error"),
        ("if ev: return\nassert ev", "without reaching any check"),
        ("ev.budget(token=1)", "ev.budget ignores 'token'"),
        ("ev.case('a', print)\nif ev.skip_if(1, 'no GPU'): return", "block was skipped: no GPU"),
    ],
)
def test_what_only_warns(bench, body, warning):
    attempt = run(bench, body)
    found = attempt.warnings[0]
    assert attempt.passed and warning in found.message
    assert found.location.path == "evals/s.py" and found.location.line >= HEAD.count("\n")
