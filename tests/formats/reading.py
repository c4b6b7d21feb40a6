"""What the tests of every format share."""

from driftgate.store.database import Database
from driftgate.store.remote import PathRemote


def opened(path):
    database = Database.in_memory()
    PathRemote(path).pull(database)
    return database


def assert_keeps(read, written):
    """A later release may add keys, but loses none."""
    if isinstance(written, dict):
        for key, value in written.items():
            if key == "violations":
                assert [each["text"] for each in read["broken"]] == value
            elif key != "is_gated":  # a suite says this now, from its cases' counts
                assert_keeps(read[key], value)
    elif isinstance(written, list):
        for pair in zip(read, written, strict=True):
            assert_keeps(*pair)
    else:
        assert read == written


def verdicts(outcome):
    return {name: case["verdict"] for name, case in outcome.cases.items()}
