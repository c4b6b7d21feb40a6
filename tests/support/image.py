"""Builds driftgate's image for opt-in tests, with whatever `docker` is on PATH."""

import functools
import subprocess

from tests.support.process import ROOT

TAG = "driftgate:test"


def docker(*args, expect=0):
    """The container gets only the variables passed with `--env`. `expect=None` allows any exit."""
    done = subprocess.run(
        ["docker", *map(str, args)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=1200,
    )
    assert expect in (None, done.returncode), done.stdout + done.stderr
    return done


@functools.cache
def build_image():
    """The tag of an image of the checkout as it is now, built once per test session."""
    docker("build", "--tag", TAG, ROOT)
    return TAG
