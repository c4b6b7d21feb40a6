"""Tells whether an output says nothing."""

import re
import unicodedata

from driftgate.core.values import Json, as_structure, leaves

_NOTHING = re.compile(
    r"None|null|NULL|nil|<nil>|\(null\)|undefined|NaN|nan|<NA>|Optional\.empty|\[object \w+\]"
    r"""|b?(''|"")|"""
)
_CODE_BLOCK = re.compile(r"```\w*+\s(.*)```", re.DOTALL)
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]{0,40}m|[\x00-\x08\x0e-\x1f\x7f]")
_LONGEST_PRINTED = 2000
_REPLY_KEYS = (
    {"answer", "completion", "output", "outputtext", "reply", "response"},
    {"choices", "content", "data", "items", "message", "result", "results", "text", "toolcalls"},
)
"""Where a mapping holds its reply. The second set counts only if it has no key of the first."""
_WHOSE_REPLY = re.compile(r"\A(final|assistant|agent|bot|ai)")
_BOOKKEEPING = re.compile(r"error\w*|(\w+_)?id|\w+Id|status\w*|code|ok|success")


def is_empty(output: Json) -> bool:
    """Tell whether an output is blank, is what a language prints for nothing, or wraps either.

    `{"reply": null, "session_id": "s-1"}` is empty, and so is an `error` with no reply beside it.
    `[]`, `0` and `{"error": null}` are answers."""
    if isinstance(output, str):
        return _is_empty_text(output)
    if isinstance(output, list):
        return bool(output) and all(map(is_empty, output))
    if not isinstance(output, dict):
        return output is None
    if found := _replies_in(output):
        replies = [reply for _, reply in found if reply not in ([], {})]
        is_chat = any(key in ("choices", "content") for key, _ in found)
        return all(map(is_empty, replies)) if replies else is_chat
    others = [key for key in output if not _BOOKKEEPING.fullmatch(str(key))]
    if output.get("error") and not others:  # JavaScript's JSON leaves out an undefined reply
        return True
    if others == ["messages"] and isinstance(history := output["messages"], list):
        return is_empty(history[-1:])
    parts = [part for part in leaves(output).values() if part not in (None, [], {})]
    return bool(parts) and all(isinstance(part, str) and _is_empty_text(part) for part in parts)


def has_lost_its_reply(before: Json, after: Json) -> bool:
    """Tell whether a structure that may be an answer elsewhere stands where a reply stood.

    That is `[]` or `{}` in place of text, or a mapping that only lacks its reply's key."""
    if isinstance(before, str):
        return after in ([], {})
    if isinstance(before, dict) and isinstance(after, dict):
        said = (reply for _, reply in _replies_in(before) if isinstance(reply, str))
        return after.keys() < before.keys() and any(said) and not _replies_in(after)
    return False


def _replies_in(mapping: dict[str, Json]) -> list[tuple[str, Json]]:
    """List the fields that hold a mapping's reply, each under its plain name."""
    fields = [
        (_WHOSE_REPLY.sub("", re.sub("[_ -]", "", str(key).lower())), value)
        for key, value in mapping.items()
    ]
    tiers = ([field for field in fields if field[0] in keys] for keys in _REPLY_KEYS)
    return next(filter(None, tiers), [])


def without_terminal_codes(text: str) -> str:
    """Drop the colour codes and control characters that a program may print."""
    return text if text.isprintable() else _TERMINAL_CODE.sub("", text)


def _is_empty_text(text: str) -> bool:
    text = without_terminal_codes(text).strip()
    if block := _CODE_BLOCK.fullmatch(text):
        text = block[1].strip()
    if _NOTHING.fullmatch(text) or all(map(_is_invisible, text)):
        return True
    structure = _printed_structure(text)
    return not isinstance(structure, str) and is_empty(structure)


def _is_invisible(character: str) -> bool:
    is_format = unicodedata.category(character) == "Cf"
    return is_format or character.isspace() or character in "\ufe0e\ufe0f\u034f"


def _printed_structure(text: str) -> Json:
    """Read JSON, or a mapping as Python or JavaScript prints it, which YAML's syntax covers."""
    structure = as_structure(text)
    is_printed = structure is text and text[0] + text[-1] == "{}" and ":" in text
    if not is_printed or len(text) > _LONGEST_PRINTED or "&" in text:  # & starts an anchor
        return structure
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return text
