"""Times a job's start: the host Action up to its first case, beside building the image.

    uv run --group test python -m benchmarks.cold_start [ROUNDS]

Both start with empty caches, and need a package index. The image's base must be pulled already,
which a runner would have to do too, so the comparison favours the image.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.github import Hub
from tests.support.github.host import bare_runner
from tests.support.image import docker
from tests.support.process import ROOT

FILES = {
    "evals/clock.yaml": "name: clock\nagent: python://clock:note\ncases: [{id: first}]\n",
    "evals/clock.py": "import time\n\ndef note():\n"
    "    open('started', 'w').write(str(time.time()))\n    return 'noted'\n",
}


def host_to_first_case() -> float:
    """Time a step on a runner that has Python and pip, and not uv."""
    with tempfile.TemporaryDirectory() as folder, Hub(Path(folder, "github")) as hub:
        hub.host = bare_runner(Path(folder, "tools"))
        run = hub.push("main", FILES)
        started = time.time()
        step = run.execute(expect=0)
        return float((step.workspace / "started").read_text()) - started


def image_build() -> float:
    started = time.time()
    docker("build", "--no-cache", "--tag", "driftgate:cold-start", ROOT)
    return time.time() - started


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 3
    host, image = zip(*((host_to_first_case(), image_build()) for _ in range(rounds)), strict=True)
    for name, seconds in ("host Action, to its first case", host), ("building the image", image):
        each = ", ".join(f"{one:.1f}" for one in seconds)
        print(f"{name:32}{statistics.median(seconds):6.1f} s  ({each})")
    print(f"{'ratio of the medians':32}{statistics.median(host) / statistics.median(image):6.2f}")


if __name__ == "__main__":
    main()
