"""Times `driftgate import` on logs of growing size, each conversation of which is distinct."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.support.process import Project

MEGABYTES = (25, 50, 100)


def messages(number: int) -> list[dict[str, str]]:
    texts = {"user": f"Where is order {number}? " * 8, "assistant": "It is on its way. " * 20}
    return [{"role": role, "content": text} for _ in range(3) for role, text in texts.items()]


def span(number: int) -> dict[str, object]:
    value = {"stringValue": json.dumps(messages(number))}
    return {
        "traceId": f"{number:032x}",
        "attributes": [{"key": "gen_ai.input.messages", "value": value}],
    }


# The start of a file, a record, what stands between two, and the end.
FORMS: dict[str, tuple[str, Callable[[int], object], str, str]] = {
    "chat log": ("", lambda number: {"messages": messages(number)}, "\n", "\n"),
    "traces on one line": ('{"resourceSpans":[{"scopeSpans":[{"spans":[', span, ",", "]}]}]}"),
}


def main() -> None:
    for name, (start, record, joint, end) in FORMS.items():
        for size in MEGABYTES:
            with tempfile.TemporaryDirectory() as folder:
                count = size * 10**6 // len(json.dumps(record(10_000)))
                with Path(folder, "log.json").open("w", encoding="utf-8") as file:
                    file.write(start)
                    file.writelines(joint * bool(n) + json.dumps(record(n)) for n in range(count))
                    file.write(end)
                process = Project(Path(folder)).start("import", "log.json")
                _, status, usage = os.wait4(process.pid, 0)
                if status:
                    sys.exit(process.communicate()[1])
                cost = (
                    f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss // 1000} MB"
                )
                print(f"{name}, {size} MB, {count:,} conversations: {cost}", flush=True)


if __name__ == "__main__":
    main()
