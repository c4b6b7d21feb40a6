"""Makes a suite of the distinct conversations in a chat log or in traces."""

import hashlib
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from driftgate.compare.actions import actions_line, drafted_actions
from driftgate.core.diagnostics import Diagnostic, Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_CASES, MAX_FILE_BYTES
from driftgate.core.values import Json
from driftgate.importing.drafts import Draft, Imported, Masker, slug
from driftgate.importing.json_stream import JsonStream
from driftgate.importing.log_formats import Exchange, exchanges
from driftgate.importing.parameters import required_parameters
from driftgate.spec.case import CONVERSATION_INPUTS
from driftgate.spec.dataset_cases import id_from_inputs
from driftgate.spec.files import reading

SAMPLES = 3
PLACEHOLDER_AGENT = "python://your_module:your_function"
# A name from a log is written into the suite, where `*` or `${` would mean something.
_PLAIN_NAME = re.compile(r"[\w.:/@-]{1,200}")
_TABLES = """
CREATE TABLE logged (source PRIMARY KEY, rank, history, id, row);
CREATE TABLE continued (history PRIMARY KEY) WITHOUT ROWID;
"""
# Of a trace's spans, the one that ranks highest stands for it.
_KEEP = """
INSERT INTO logged VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
SET rank = excluded.rank, history = excluded.history, id = excluded.id, row = excluded.row
WHERE excluded.rank < rank
"""
_DISTINCT = """
SELECT min(rowid) AS first FROM logged WHERE history NOT IN continued GROUP BY id ORDER BY first
"""


class _Conversations:
    """Gathers conversations in a temporary database, as they may not fit in memory."""

    def __init__(self, mask: Masker) -> None:
        self._mask = mask
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        self.tools: set[str] = set()
        self.last: Exchange | None = None
        self.is_traced = self.has_several_agents = False
        self.most_turns = 0
        self.remarks: Counter[str] = Counter()
        self.first_at: dict[str, Location] = {}

    def add(self, exchange: Exchange) -> None:
        self.tools.update(filter(_PLAIN_NAME.fullmatch, exchange.tools))
        self.is_traced |= exchange.trace is not None
        if exchange.loss:
            self._remark(exchange.loss, exchange)
        turns, histories, digest = [], [], hashlib.sha256()
        for role, text in exchange.messages:
            if role != "system":
                digest.update(f"{role}\0{text}\0".encode(errors="replace"))
            if role == "user":
                turns.append(self._mask(text))
                histories.append(digest.digest()[:16])
        if not turns:
            if exchange.trace is None:
                self._remark("hold no message of a user, and are left out", exchange)
            return
        self.has_several_agents |= _model_and_system(self.last or exchange) != _model_and_system(
            exchange
        )
        self.last, self.most_turns = exchange, max(self.most_turns, len(turns))
        case_id = id_from_inputs({}, turns)
        row = json.dumps({"id": case_id, "turns": turns}, ensure_ascii=False)
        # The most turns first. A guard or a helper has fewer, or no tools, or starts later.
        rank = f"{10**9 - len(turns):010}{int(not exchange.tools)}{exchange.started}"
        source = histories[-1] if exchange.trace is None else json.dumps(exchange.trace)
        self._database.execute(_KEEP, (source, rank, histories[-1], case_id, row))
        # A log of requests has a conversation once for each of its turns.
        earlier = ([history] for history in histories[:-1])
        self._database.executemany("INSERT OR IGNORE INTO continued VALUES (?)", earlier)

    def distinct(self) -> list[int]:
        return [number for (number,) in self._database.execute(_DISTINCT)]

    def row(self, number: int) -> str:
        query = "SELECT row FROM logged WHERE rowid = ?"
        return str(self._database.execute(query, [number]).fetchone()[0])

    def _remark(self, remark: str, exchange: Exchange) -> None:
        self.remarks[remark] += 1
        self.first_at.setdefault(remark, exchange.location)


def import_log(path: Path, agent: str | None, mask: Masker) -> Imported:
    """Draft a suite that holds an agent to what it does in each conversation."""
    shown, found = display_path(path), _Conversations(mask)
    with reading(path), path.open(encoding="utf-8-sig") as file:
        for exchange in exchanges(JsonStream(file, shown)):
            found.add(exchange)
    if found.last is None:
        fix = 'give a promptfoo config, OTLP JSON, or lines such as {"messages": [...]}'
        if found.is_traced:
            fix = "have the instrumentation capture the content of messages in its spans"
        raise no_verdict(
            "the file holds no list of messages with one of a user", Location(shown), fix=fix
        )
    notes = [
        Diagnostic(f"{count:,} of the records, from this one on, {remark}", found.first_at[remark])
        for remark, count in found.remarks.items()
    ]
    numbers = found.distinct()
    kept = list(_within_limits(numbers, found))
    if len(kept) < len(numbers):
        message = f"a suite holds only the first {len(kept):,} of {len(numbers):,} conversations"
        notes.append(Diagnostic(message, Location(shown), "split the file, and import each part"))
    files: dict[str, Json] = {".jsonl": (found.row(number) for number in kept)}
    actions = drafted_actions(found.tools)
    keys = {
        "agent": agent or _logged_agent(found.last, found.tools, files),
        **({"actions": actions} if actions else {}),
        "unchanged": ["actions", "facts"] if actions else ["facts"],
        "samples": SAMPLES,
        "cases": [{"from": ".jsonl", **_entry(agent, found.most_turns, notes)}],
    }
    if keys["agent"] == PLACEHOLDER_AGENT:
        fix = "replace `agent` in the suite with the one that had these conversations"
        notes.append(Diagnostic("no --agent was given, so the suite cannot run yet", fix=fix))
    elif not agent and found.has_several_agents:
        message = "the log has several models or system prompts, and every case gets this record's"
        notes.append(Diagnostic(message, found.last.location, "check the suite's `agent`"))
    summary = ["Each distinct conversation is a case, with the user's messages as its turns."]
    if actions:
        summary.append(f"{actions_line(actions)} is a draft: keep the tools that change something.")
    summary.append("Logs may hold personal data: read the dataset before you commit it.")
    return Imported(slug(path.stem) or "log", [Draft("", keys, len(kept), files)], summary, notes)


def _entry(agent: str | None, most_turns: int, notes: list[Diagnostic]) -> dict[str, Json]:
    """Say how a row reaches the agent: as turns, or as the one text that its function takes."""
    required = required_parameters(agent or "", Path()) or ()
    others = [name for name in required if name not in CONVERSATION_INPUTS]
    if len(required) == len(others) == most_turns == 1:
        return {"inputs": {others[0]: "${row.turns[0]}"}}
    if others:
        message = f"a conversation gives an agent `messages`, but {agent} needs {', '.join(others)}"
        notes.append(Diagnostic(message, fix="add those under `inputs`, or wrap the function"))
    return {"inputs": {}, "turns": "${row.turns}"}


def _within_limits(numbers: list[int], found: _Conversations) -> Iterator[int]:
    size = 0
    for number in numbers[:MAX_CASES]:
        size += len(found.row(number).encode()) + 1
        if size <= MAX_FILE_BYTES:
            yield number


def _logged_agent(last: Exchange, tools: set[str], files: dict[str, Json]) -> Json:
    """Give the latest model and system prompt, if that is all there was to the agent."""
    model, system = _model_and_system(last)
    if tools or not (isinstance(model, str) and _PLAIN_NAME.fullmatch(model)):
        return PLACEHOLDER_AGENT
    if not system:
        return f"llm://{model}"
    files[".txt"] = system
    return {"agent": f"llm://{model}", "system_prompt": ".txt"}


def _model_and_system(exchange: Exchange) -> tuple[Json, str]:
    return exchange.model, "\n\n".join(text for role, text in exchange.messages if role == "system")
