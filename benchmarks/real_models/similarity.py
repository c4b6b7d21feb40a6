"""Prints the scores that driftgate gives pairs.yaml under each measure, as a Markdown table."""

import argparse
import json
import tempfile
from pathlib import Path

import yaml
from command import driftgate

MEASURES = ("difflib", "indel", "embedding")
EMBEDDING_MODEL = "openai/sentence-transformers/all-MiniLM-L6-v2"

PADDING = "Thank you for writing to us about your order. " * 30  # longer than the model reads


def write_suite(folder: Path, texts: list[str]) -> None:
    """One case for each text and measure, whose agent answers with that text."""
    suite = {
        "name": "pairs",
        "agent": "python://echo:answer",
        "embedding_model": EMBEDDING_MODEL,
        "thresholds": {"min_similarity": 0},
        "cases": [
            {"id": f"{measure}-{index}", "text_similarity": measure, "inputs": {"text": text}}
            for index, text in enumerate(texts)
            for measure in MEASURES
        ],
    }
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite), encoding="utf-8")
    (folder / "echo.py").write_text("def answer(text):\n    return text\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8092/v1", help="the embeddings server")
    url = parser.parse_args().url
    pairs = yaml.safe_load(Path(__file__).with_name("pairs.yaml").read_bytes())
    for pair in pairs:
        pair["lead"] = PADDING if pair.get("padded") else ""

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_suite(folder, [pair["lead"] + pair["before"] for pair in pairs])
        driftgate("run", "suite.yaml", folder=folder, url=url)
        driftgate("bless", "suite.yaml", folder=folder, url=url)
        write_suite(folder, [pair["lead"] + pair["after"] for pair in pairs])
        run = json.loads(driftgate("run", "suite.yaml", "--json", folder=folder, url=url))

    scores = {case["case_id"]: case["similarity"] for case in run["cases"]}
    print(f"| Change | Baseline | New output | {' | '.join(MEASURES)} |")
    print("|---|---|---|---:|---:|---:|")
    for index, pair in enumerate(pairs):
        figures = " | ".join(f"{scores[f'{measure}-{index}']:.3f}" for measure in MEASURES)
        print(f"| {pair['kind']} | {pair['before']} | {pair['after']} | {figures} |")


if __name__ == "__main__":
    main()
