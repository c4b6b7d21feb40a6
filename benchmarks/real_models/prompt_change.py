"""Blesses a real model's answers, changes its prompt, and requires the gate to turn red."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from command import driftgate

NO_SERVER = "http://127.0.0.1:9/v1"


def require_only_returns_to_fail(results: Path) -> None:
    """A server that went away turns the gate red too, and must not count."""
    cases = json.loads(results.read_bytes())["cases"]
    failed = [(case["case_id"], case["error"]) for case in cases if case["verdict"] == "fail"]
    if failed != [("returns", None)]:
        sys.exit(f"red for another reason than the prompt: {failed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8091/v1", help="the chat server")
    server = parser.parse_args().url

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copytree(Path(__file__).with_name("shop"), folder / "evals")

        def step(title: str, *args: str, expect: int = 0, url: str = server) -> None:
            print(f"== {title}: driftgate {' '.join(args)}")
            print(driftgate(*args, folder=folder, url=url, expect=expect), flush=True)

        step("No baseline yet", "run")
        step("Keep these answers", "bless")
        step("Nothing changed", "run", "--strict-baseline")
        prompt = folder / "evals/prompt.txt"
        prompt.write_bytes(prompt.read_bytes().replace(b"30 days", b"14 days"))
        step("30 days became 14 in the prompt", "run", "--out", "bundle", expect=1)
        require_only_returns_to_fail(folder / "bundle/results.json")
        step("The same without the model", "reproduce", "bundle", expect=1, url=NO_SERVER)


if __name__ == "__main__":
    main()
