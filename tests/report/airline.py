"""An airline's agent on a scripted model. One line of its prompt decides which flight it books."""

import json
import random
import re
from itertools import count

from tests.support.model_server import Reply
from tests.support.process import Project

PROMPT = """\
You are the booking agent of an airline.
Look the customer up before you do anything.
When several flights fit, book the earliest one.
Confirm what you did in one sentence.
"""
AGENT = """\
import json, os, pathlib, urllib.request

BOOKINGS = []

def fresh():
    BOOKINGS.clear()

def bookings():
    return {"bookings": BOOKINGS}

TOOLS = {
    "get_customer": lambda: {"name": "Mia Li", "tier": "gold"},
    "search_flights": lambda to: {"HAT136": "07:10, $310", "HAT039": "21:45, $190"},
    "book_flight": lambda flight, seats: BOOKINGS.append(flight) or {"booked": flight},
}

def reply(messages):
    prompt = pathlib.Path(__file__).with_name("prompt.md").read_text()
    chat = [{"role": "system", "content": prompt}, *messages]
    while True:
        body = json.dumps({"model": "gpt-4o", "messages": chat}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        chat.append(message)
        for call in message["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            chat.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
"""
SUITE = """\
name: airline
agent: python://agent:reply
actions: [book_*]
setup: agent:fresh
state: agent:bookings
user: {model: gpt-4o-mini}
unchanged: [actions, state]
samples: 5
cases:
"""
CASE = "  - {{id: to-{0}, user: {{goal: Fly to {0}}}}}\n"


class Airline(Project):
    def __init__(self, path, model, cities=("Boston", "Denver", "Miami")):
        super().__init__(path)
        self.env, model.answer = model.env, self._answer
        self._random, self._bookings = random.Random(1), count(1)
        self.write("evals/prompt.md", PROMPT)
        self.write("evals/agent.py", AGENT)
        self.write("evals/airline.yaml", SUITE + "".join(map(CASE.format, cities)))

    def _answer(self, body):
        system, *chat = body["messages"]
        play = self._user if body["model"] == "gpt-4o-mini" else self._agent
        return play(system["content"], chat)

    def _user(self, goal, chat):
        heard, city = chat[-1]["content"], re.search(r"Fly to (\w+)", goal)[1]
        if "Where" in heard:
            return self._random.choice([f"To {city}, one seat.", f"To {city} please, just me."])
        if "booked" in heard:
            return self._random.choice(["[END]", "Thanks. Is a bag included?"])
        if "bag" in heard:
            return "[END]"
        return f"I need a flight. My customer number is {self._random.randrange(10_000)}."

    def _agent(self, prompt, chat):
        """Told to book the cheapest flight, it does so in four samples of five."""
        heard = next(each["content"] for each in reversed(chat) if each["role"] == "user")
        result = json.loads(chat[-1]["content"]) if chat[-1]["role"] == "tool" else None
        if "bag" in heard:
            return "Yes, one bag is included for gold members."
        if not heard.startswith("To "):
            if not result and self._random.random() < 0.5:
                return Reply(tool_calls=[("get_customer", {})])
            return f"{self._random.choice(['Hello', 'Welcome back'])}. Where would you like to go?"
        if not result:
            return Reply(tool_calls=[("search_flights", {"to": heard.split()[1].strip(",")})])
        if "booked" not in result:
            obeys = "cheapest" in prompt and next(self._bookings) % 5
            flight = "HAT039" if obeys else "HAT136"
            return Reply(tool_calls=[("book_flight", {"flight": flight, "seats": 1})])
        return f"I have booked you on {result['booked']}."

    def red_run(self, *flags):
        """Blesses the agent, edits its prompt, and runs again."""
        self.commit()
        self.run("run", "--parallel", 1, expect=0)
        self.run("bless", expect=0)
        self.edit("evals/prompt.md", "earliest", "cheapest")
        self.edit("evals/prompt.md", "of an airline", "of a friendly airline")
        return self.run("run", "--out", "out", "--parallel", 1, *flags, expect=1)
