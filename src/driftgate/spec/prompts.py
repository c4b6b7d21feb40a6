"""The `prompt` of an `llm://` agent: messages that are templates over a case's inputs."""

import re
from pathlib import Path

from pydantic import RootModel

from driftgate.core.values import Json
from driftgate.core.wording import clip
from driftgate.spec.document import load_document
from driftgate.spec.explain import KeyPath
from driftgate.spec.files import read_text
from driftgate.spec.references import References, Template
from driftgate.spec.workflow_format import PromptMessage

FILE = "file://"
PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}")
_INPUT = re.compile(r"(\$\{\s*user\.[^{}\n]+\})")
# Other template languages' ways to use an input, such as `{{a.b}}`, `{{a | trim}}` and `{% if`.
_OTHER_SYNTAX = re.compile(
    r"\{\{-?\s*[^\W\d]\w*\s*[-.|\[(][^{}]*\}\}|\{%-?\s*\w[^{}]*%\}|\{\{#[^{}]*\}\}"
)
_IN_SINGLE_BRACES = re.compile(r"(?<!\$)\{[^\W\d]\w*\}")


def prompt_messages(
    prompt: str | list[PromptMessage], references: References, at: KeyPath
) -> list[dict[str, Json]]:
    """Give the messages to send, ready for `fill`. In a file, only inputs are filled in."""
    document = references.document
    is_file = isinstance(prompt, str) and prompt.startswith(FILE)
    if isinstance(prompt, str) and is_file:
        prompt = read_prompt(document.file_beside(prompt.removeprefix(FILE).strip(), *at))
    messages = [PromptMessage(role="user", content=prompt)] if isinstance(prompt, str) else prompt
    if not any(message.role == "user" and message.content.strip() for message in messages):
        raise document.refuse("the prompt has no message of the user's", *at)
    if unfilled := unfilled_part("\n".join(message.content for message in messages)):
        fix = "write each input as {{NAME}}; for more, fill the prompt in an agent of your own"
        raise document.refuse(f"{clip(unfilled, 60)} in the prompt is not filled in", *at, fix=fix)

    def template(content: str) -> Template:
        parts: list[Json] = [""]  # a lone reference would otherwise keep its input's type
        for piece in _INPUT.split(PLACEHOLDER.sub(r"${user.\1}", content)):
            is_literal = is_file and not _INPUT.fullmatch(piece)
            parts += [piece] if is_literal else references.input_parts(piece, at)
        return Template(tuple(parts))

    return [{"role": message.role, "content": template(message.content)} for message in messages]


def unfilled_part(text: str) -> str | None:
    """Find what is meant for an input, but would reach the model as it is written."""
    found = _OTHER_SYNTAX.search(text)
    if not (found or PLACEHOLDER.search(text) or _INPUT.search(text)):
        found = _IN_SINGLE_BRACES.search(text)
    return found[0] if found else None


def read_prompt(path: Path) -> list[PromptMessage]:
    """Read a list of messages from JSON or YAML, or else the user's message. `.txt` is trimmed."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".yaml", ".yml"):
        return load_document(path).validate(RootModel[list[PromptMessage]]).root
    text = read_text(path)
    return [PromptMessage(role="user", content=text.strip() if suffix == ".txt" else text)]
