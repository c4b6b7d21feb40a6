"""tau-bench's agent runs its own loop, so it gets a thread, and queues in place of its user."""

import queue
import sys
import threading

from tau_bench.agents.tool_calling_agent import ToolCallingAgent
from tau_bench.envs.airline import MockAirlineDomainEnv

env = MockAirlineDomainEnv(user_strategy="human", task_index=0)
heard, said, before = queue.Queue(), queue.Queue(), env.data_load_func()
env.terminate_tools = []  # or a hand-over would overwrite the database, to score it
env.user.reset = lambda instruction: heard.get()
env.user.step = lambda text: said.put(text) or heard.get() or sys.exit()


def start():
    solve = ToolCallingAgent(env.tools_info, env.wiki, "gpt-4o", "openai").solve
    thread = threading.Thread(target=solve, args=(env, 0, 99), daemon=True)
    yield thread.start()
    heard.put(None)
    thread.join()


def reply(messages):
    heard.put(messages[-1]["content"])
    return said.get()


def changed_records():
    return {k: v for t in before for k, v in env.data[t].items() if v != before[t].get(k)}
