"""How difflib and indel score long text in which 5% of the words changed, and unrelated text.

python -m benchmarks.long_text [--seed 1]

The texts are topics of the language reference that ships with Python.
"""

import argparse
import random
import statistics
from collections.abc import Sequence
from pydoc_data.topics import topics
from typing import NoReturn

from driftgate.compare.similarity import run_similarity
from driftgate.results.snapshot import Definition, NodeRun, Snapshot, TextSimilarity

MEASURES: tuple[TextSimilarity, ...] = ("difflib", "indel")
WORDS = (100, 500)
TEXTS = 20


def score(measure: TextSimilarity, old: Sequence[str], new: Sequence[str]) -> float:
    def no_embedding(model: str, texts: Sequence[str]) -> NoReturn:
        raise NotImplementedError

    definition = Definition("suite.yaml", text_similarity=measure)
    before, after = (
        Snapshot(definition, nodes=(NodeRun("agent", "completed", (" ".join(words),)),))
        for words in (old, new)
    )
    return run_similarity(before, after, no_embedding)


def edited(words: Sequence[str], dice: random.Random) -> list[str]:
    places = set(dice.sample(range(len(words)), len(words) // 20))
    others = sorted(set(words))
    return [
        dice.choice([other for other in others if other != word]) if place in places else word
        for place, word in enumerate(words)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    dice = random.Random(parser.parse_args().seed)
    # Some topics repeat another's opening, and would not be unrelated to it.
    long_ones = {tuple(text.split()[:5]): text.split() for _, text in sorted(topics.items())}
    sources = dice.sample([text for text in long_ones.values() if len(text) >= max(WORDS)], TEXTS)

    print(f"| New output | Words | {' | '.join(MEASURES)} |\n|---|---:|---:|---:|")
    for change in "5% of words replaced", "another topic":
        for length in WORDS:
            olds = [source[:length] for source in sources]
            if change == "another topic":
                news = [*olds[1:], olds[0]]
            else:
                news = [edited(old, dice) for old in olds]
            cells = []
            for measure in MEASURES:
                scores = [score(measure, old, new) for old, new in zip(olds, news, strict=True)]
                median = statistics.median(scores)
                cells.append(f"{median:.2f} ({min(scores):.2f} to {max(scores):.2f})")
            print(f"| {change} | {length} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
