"""Finds the reasoning that a model writes in tags, in the text of its reply."""

import re
from collections.abc import Iterable

_TAGS = (
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
)
# Some models write these by themselves, and some prompts ask for them as a part of the answer.
_PLAIN_TAGS = tuple((f"<{name}>", f"</{name}>") for name in ("thinking", "thought", "reasoning"))
_OPEN, _CLOSE = _TAGS[0]
_ANYWHERE = (_TAGS[0], _PLAIN_TAGS[0])
_MOST_LEADING_THOUGHTS = 100  # Each copies the rest of the text.
_LONGEST_TAG = max(len(opening) for opening, _ in _TAGS)


def split_thinking(text: str, prompt: Iterable[str] | None) -> tuple[str, list[str]]:
    """Split a text into its answer and its thoughts.

    Tags that it only talks about stay. So do plain ones, if the prompt names them or is not known.
    """
    known: tuple[tuple[str, str], ...] = _TAGS
    if prompt is not None and "<" in text:
        asked = "".join(prompt).lower()
        known += tuple(tags for tags in _PLAIN_TAGS if tags[0] not in asked)
    thoughts: list[str] = []
    before, closed, after = text.partition(_CLOSE)
    # Some chat templates write the opening tag in the prompt.
    if closed and _OPEN not in before and not _is_mentioned(before, after):
        text, thoughts = after.lstrip(), [before]
    while len(thoughts) < _MOST_LEADING_THOUGHTS and (tags := _leading_tags(text, known)):
        inside = text.lstrip()[len(tags[0]) :]
        thought, *rest = re.split(re.escape(tags[1]), inside, maxsplit=1, flags=re.I)
        text = "".join(rest).lstrip()
        thoughts.append(thought)
    if "```" not in text and not text.startswith(("{", "[")):
        for opening, closing in (tags for tags in _ANYWHERE if tags in known and tags[0] in text):
            later = re.split(rf"(?s)(?<![`\"']){_placed(opening)}(.*?)(?:{closing}\s*|\Z)", text)
            text, thoughts = "".join(later[::2]), thoughts + later[1::2]
    return text, thoughts


def after_thinking(text: str) -> str:
    """Give the answer alone, without even the thoughts that a prompt asked for."""
    return split_thinking(text, ())[0]


def _placed(opening: str) -> str:
    """Match a tag that opens a thought. After a space, one with a word behind it does."""
    return rf"(?:(?<! ){opening}|{opening}(?=\w|\n))"


def _leading_tags(text: str, known: Iterable[tuple[str, str]]) -> tuple[str, str] | None:
    start = text.lstrip()[:_LONGEST_TAG].lower()
    return next((tags for tags in known if start.startswith(tags[0])), None)


def _is_mentioned(before: str, after: str) -> bool:
    in_a_sentence = before.endswith(" ") and after.startswith((" ", ".", ","))
    in_json = before.startswith("{") and after.rstrip().endswith("}") and "{" not in after
    is_quoted = before.endswith(("`", '"', "'")) and before[-1] == after[:1]
    in_a_fence = before.count("```") % 2 == 1 and after.count("```") % 2 == 1
    return in_a_sentence or in_json or is_quoted or in_a_fence
