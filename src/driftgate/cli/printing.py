"""Prints a run, and ends with its exit code."""

import os
import sys
from typing import NoReturn

from driftgate.gate.host import announce
from driftgate.report.escaping import json_text
from driftgate.report.paint import wants_color
from driftgate.report.results_json import proof_json, results_json, single_run_json
from driftgate.report.terminal import print_run, proof_text, single_run_text
from driftgate.results.proof import Proof
from driftgate.results.run import EXIT_CODES, RunResult


def end_with(
    run: RunResult, *, as_json: bool, annotate: bool = False, browse: str | None = None
) -> NoReturn:
    """Print a gate's run, and exit by its verdict."""
    stopped_early = not run.cases and run.verdict == "error"
    if as_json or stopped_early:
        for finding in run.findings:
            if finding.kind == "cannot_judge":
                announce(f"error: {finding.diagnostic}")
    if as_json:
        print(json_text(results_json(run)), flush=True)
    elif not stopped_early:
        print_run(run, sys.stdout, color=wants_color(sys.stdout, os.environ), browse=browse)
    if annotate and not as_json:
        from driftgate.report.annotations import binex_annotations

        for line in binex_annotations(run):
            print(line)
    raise SystemExit(EXIT_CODES[run.verdict])


def end_with_proof(proof: Proof, *, as_json: bool) -> NoReturn:
    """Print what a bisection found. A case that is left without an answer is no verdict."""
    color = wants_color(sys.stdout, os.environ)
    print(json_text(proof_json(proof)) if as_json else proof_text(proof, color=color), flush=True)
    raise SystemExit(EXIT_CODES["error" if proof.unproven else "pass"])


def end_with_single(run: RunResult, *, as_json: bool) -> NoReturn:
    """Print one workflow's run, and exit by its verdict."""
    if as_json:
        print(json_text(single_run_json(run)), flush=True)
    else:
        print(single_run_text(run, color=wants_color(sys.stdout, os.environ)))
    raise SystemExit(EXIT_CODES[run.verdict])
