"""An airline's agent on a scripted model. One line of its prompt decides which flight it books."""

import json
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

TOOLS = {
    "get_customer": lambda: {"name": "Mia Li", "tier": "gold"},
    "search_flights": lambda to: {"HAT136": "07:10, $310", "HAT039": "21:45, $190"},
    "book_flight": lambda flight, seats: {"booked": flight},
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
unchanged: [actions]
samples: 5
cases:
"""
CASE = "  - {{id: to-{0}, turns: [I need a flight., 'To {0}, one seat.']}}\n"


class Airline(Project):
    def __init__(self, path, model, cities=("Boston", "Denver", "Miami")):
        super().__init__(path)
        self.env, model.answer = model.env, self._answer
        self._greetings, self._bookings = count(), count(1)
        self.write("evals/prompt.md", PROMPT)
        self.write("evals/agent.py", AGENT)
        self.write("evals/airline.yaml", SUITE + "".join(map(CASE.format, cities)))

    def _answer(self, body):
        """Told to book the cheapest flight, it does so in four samples of five."""
        system, *chat = body["messages"]
        results = [json.loads(each["content"]) for each in chat if each["role"] == "tool"]
        if sum(each["role"] == "user" for each in chat) == 1:
            if not results:
                return Reply(tool_calls=[("get_customer", {})])
            hello = ("Hello", "Welcome back", "Good morning")[next(self._greetings) % 3]
            return f"{hello}, Mia. Where would you like to go?"
        if not results:
            city = chat[-1]["content"].split()[1].strip(",")
            return Reply(tool_calls=[("search_flights", {"to": city})])
        if not results[1:]:
            obeys = "cheapest" in system["content"] and next(self._bookings) % 5
            flight = "HAT039" if obeys else "HAT136"
            return Reply(tool_calls=[("book_flight", {"flight": flight, "seats": 1})])
        return f"I have booked you on {results[-1]['booked']}."

    def red_run(self, *flags):
        """Blesses the agent, edits its prompt, and runs again."""
        self.commit()
        self.run("run", expect=0)
        self.run("bless", expect=0)
        self.edit("evals/prompt.md", "earliest", "cheapest")
        return self.run("run", "--out", "out", "--parallel", 1, *flags, expect=1)
