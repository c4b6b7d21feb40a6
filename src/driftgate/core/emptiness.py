"""Tells whether an output says nothing."""

import re
import unicodedata

from driftgate.core.values import Json, as_structure, leaves

_NOTHING = re.compile(
    r"""None|null|NULL|nil|<nil>|\(null\)|undefined|NaN|nan|<NA>|Optional\.empty|b?(''|"")|"""
)
_CODE_BLOCK = re.compile(r"```\w*+\s(.*)```", re.DOTALL)
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]{0,40}m|[\x00-\x08\x0e-\x1f\x7f]")
_LONGEST_PRINTED = 2000
_REPLY_KEYS = (
    {"answer", "completion", "finalanswer", "output", "outputtext", "reply", "response"},
    {"choices", "content", "data", "items", "message", "result", "results", "text", "toolcalls"},
)
"""Where a mapping holds its reply. The second set counts only if it has no key of the first."""


def is_empty(output: Json) -> bool:
    """Tell whether an output is blank, is what a language prints for nothing, or wraps either.

    `{"reply": null, "session_id": "s-1"}` is empty. `[]`, `0` and `{"error": null}` are answers."""
    if isinstance(output, str):
        return _is_empty_text(output)
    if isinstance(output, list):
        return bool(output) and all(map(is_empty, output))
    if not isinstance(output, dict):
        return output is None
    fields = {re.sub("[_ -]", "", str(key).lower()): value for key, value in output.items()}
    for keys in _REPLY_KEYS:
        if found := keys & fields.keys():
            replies = [fields[key] for key in found if fields[key] not in ([], {})]
            return all(map(is_empty, replies)) if replies else bool(found & {"choices", "content"})
    parts = [part for part in leaves(output).values() if part not in (None, [], {})]
    return bool(parts) and all(isinstance(part, str) and _is_empty_text(part) for part in parts)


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
