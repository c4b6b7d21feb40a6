"""Cases are kept apart: a worker in which one left data behind takes no other."""

import sys
from types import ModuleType

import pytest

from driftgate.harness.messages import Target
from driftgate.harness.module_state import ModuleState

LIBRARY = """
class Chat:
    def __init__(self): self.sent, self.requests = [], 0
    def send(self, text): self.sent.append(f"user: {text}".encode())
    def ping(self): self.requests += 1; self.last = f"request {self.requests}"
"""
LEAVES_DATA = [
    "H = []\ndef f(q): H.append(q)",
    "n = 0\ndef f(q):\n global n; n += 1",
    "last = None\ndef f(q):\n global last; last = [7]",
    "DB = {'a': {'paid': False}}\ndef f(q): DB['a']['paid'] = True",
    "A, B = [1, 1], []\ndef f(q): B.append(A.pop())",
    "def f(q, seen=set()): seen.add(1)",
    "def make():\n h = []\n return lambda q: h.append(1)\nf = make()",
    "class Bot:\n h = []\ndef f(q): Bot().h.append(1)",
    "class Bot:\n def ask(self, q): self.n = 1\nf = Bot().ask",
    "class Bot:\n __slots__ = ['n']\nbot = Bot()\ndef f(q): bot.n = 1",
    "import collections\nH = collections.deque([0], 1)\ndef f(q): H.append(1)",
    "import functools\n@functools.cache\ndef f(q): return 1",
    "import os\ndef f(q): os.environ['LAST_QUESTION'] = q",
    "chat = lib.Chat()\ndef f(q): chat.send(q)",
    "chat = None\ndef f(q):\n global chat; chat = lib.Chat(); chat.send(q)",
    "import json, sqlite3\ndb = sqlite3.connect(':memory:'); db.execute('create table t(x)')\n"
    "def f(q): db.execute('insert into t values (?)', [json.dumps(q)])",
]
LEAVES_NONE = [
    "PROMPT = {'role': 'system'}\ndef f(q): return [PROMPT, q]",
    "client = lib.Chat()\ndef f(q): client.ping()",
    "client = None\ndef f(q):\n global client; client = client or lib.Chat(); client.ping()",
    "import functools\n@functools.cache\ndef load(): return {'a': [1]}\ndef f(q): load()",
    "class Bot:\n def __init__(s): s.c = None\n def ask(s, q): s.c = lib.Chat(); vars(s)\n"
    "f = Bot().ask",
    "import logging\nlog = logging.getLogger('app')\ndef f(q): log.debug(q)",
    "import sqlite3\ndb = sqlite3.connect(':memory:')\ndef f(q): db.execute('select ?', [q])",
]


@pytest.mark.parametrize("source", LEAVES_DATA + LEAVES_NONE)
def test_data_that_a_case_leaves_is_told_from_a_librarys_own_work(monkeypatch, source):
    library, app = ModuleType("lib"), ModuleType("app")
    app.lib = library
    monkeypatch.setenv("LAST_QUESTION", "")
    monkeypatch.setitem(sys.modules, "app", app)
    exec(LIBRARY, vars(library))
    exec(source, vars(app))
    state = ModuleState()
    state.remember(["app"])
    for question in "My name's Zoë", "Who am I?":
        state.look_for({"q": question})
        app.f(question)
        assert state.has_changed() == (source in LEAVES_DATA)


@pytest.mark.parametrize("forks", ["1", "0"])
@pytest.mark.parametrize("imported", ["import memory\ndef f(q):", "def f(q):\n import memory"])
def test_a_case_never_meets_the_history_of_another(make_bench, forks, imported):
    bench = make_bench(DRIFTGATE_FORK=forks)
    bench.write("memory.py", "said = []")
    bench.write("app.py", f"{imported}\n memory.said.append(q[0])\n return memory.said")

    def ask(session, question):
        target = Target("function", "app:f", ".")
        return bench.pool.call(target, {"q": question}, session=session, timeout_s=60).value

    with bench.pool.holding(first := bench.session()):
        assert [ask(first, "a"), ask(first, "b")] == [["a"], ["a", "b"]]
    assert ask(bench.session(), "c") == ["c"]
