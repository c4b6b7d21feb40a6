"""Finds the long random values in a variable, such as the last part of a webhook's URL."""

import re
from pathlib import Path

_SHORTEST = 16
_TOKEN = re.compile(rf"[A-Za-z0-9_+-]{{{_SHORTEST},}}")
_HEX_OR_UUID = re.compile(r"(?=.*[a-f])(?=.*\d)[0-9a-f-]+", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy\d]{6}", re.IGNORECASE)
_SHORTEST_MEAN_WORD = 3.5
_ABSOLUTE_PATH = re.compile(r"(?<![\w/])(/[^/\s:]{1,100})[^\s:]*")
# In a URL's path or query, 40 hex digits are as likely a token, unless the path says otherwise.
_COMMIT = re.compile(r"(/(commit|tree|blob)/|(?<!\w/)(?<![=\w]))[0-9a-f]{40}\b")
_OF_THE_MACHINE = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|DRIFTGATE|XDG|DBUS|SSH|TERM)_.*|HOSTNAME|INVOCATION_ID"
    r"|.*_(SHA\d*|DIGEST|COMMIT|REVISION)"
)


def random_parts(name: str, value: str) -> list[str]:
    """List the random parts of a variable, but for commit hashes, paths and a runner's ids."""
    if _OF_THE_MACHINE.fullmatch(name):
        return []
    value = _ABSOLUTE_PATH.sub(lambda path: "" if _exists(path[1]) else path[0], value)
    return [token for token in _TOKEN.findall(_COMMIT.sub(" ", value)) if _is_random(token)]


def _exists(top_folder: str) -> bool:
    return top_folder.isprintable() and top_folder.isascii() and Path(top_folder).exists()


def _is_random(token: str) -> bool:
    """Tell `k3XfQ9…` from a name, such as `claude-sonnet-4-5-20250929` or `myProductionBucket`."""
    if _HEX_OR_UUID.fullmatch(token):
        return True
    # Names are full of versions, dates and abbreviations, so only the longer parts count.
    parts = [part for part in re.split("[_+-]", token) if len(part) > 4 and not part.isdigit()]
    size = sum(map(len, parts))
    words = [word for part in parts for word in _WORD.findall(part)]
    return size >= _SHORTEST and (
        size / len(words) < _SHORTEST_MEAN_WORD
        or any(_UNPRONOUNCEABLE.search(word) for word in words)
        or any(len(part) >= _SHORTEST and _HEX_OR_UUID.fullmatch(part) for part in parts)
    )
