"""Keeps secrets out of everything that is stored or shown."""

import base64
import dataclasses
import json
import math
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_args, get_origin
from urllib.parse import quote, unquote

from driftgate.core.random_values import random_parts
from driftgate.core.values import LONE_SURROGATE

T = TypeVar("T")

REDACTED = "[redacted]"
"""The mask of a secret that has no name. Agents' own filters write it too."""
MASK = re.compile(r"\[redacted(?::([\w.#-]+))?\]")
# Shorter values, such as `true` or `ollama`, would blank out ordinary words.
MIN_SECRET_LENGTH = 8

_SECRET_NAME = re.compile(
    r"(^|[_-])((API|ACCESS|SECRET|PRIVATE)?KEY|TOKEN|SECRETS?|(PG)?PASSWORD|PASSWD|PASSPHRASE|PAT"
    r"|(?<=_)(PASS|PWD)$"
    r"|CREDENTIALS?|AUTH|AUTHORIZATION|COOKIE|DSN)($|[_-])",
    re.IGNORECASE,
)
_POINTS_AT_A_SECRET = re.compile(r"[_-](URL|URI|PATH|FILE|DIR|SOCK|NAME|TYPE)$", re.IGNORECASE)
_PASSWORD_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|(?<=_)PWD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?P<user>://[^/\s:@]*:)(?P<password>[^/\s@]+)@")
_PASSWORD_PLACES = (":{}@", "password={}")
_SHORTEST_IN_AN_ERROR = 4
_WORD_OR_NUMBER = re.compile(r"[A-Za-z][a-z_]{,14}|[A-Z_]{,15}|-?[\d.,_]{,15}")
_NO_WORD = re.compile(r"[^aeiouy_\W\d]{5}|.secret|secret.", re.IGNORECASE)
_SHORTEST_PART = 6
_CONTEXT = 12
# These fields say what a record is, or where its file is, and never hold a user's data.
_STRUCTURAL = {"type", "role", "api", "method", "content_type", "error_kind", "paths", "replay"}
_ERROR_FIELDS = {"error", "log", "message", "reason"}
_WITH_A_FILE = ("Definition", "Location")


def looks_secret(name: str) -> bool:
    """Whether an environment variable or header of this name holds a secret."""
    return bool(_SECRET_NAME.search(name)) and not _POINTS_AT_A_SECRET.search(name)


def could_be_secret(value: str) -> bool:
    """Whether a value is long enough for a secret, and is no plain word, number or mask."""
    is_plain = _WORD_OR_NUMBER.fullmatch(value) and not _NO_WORD.search(value)
    return len(value) >= MIN_SECRET_LENGTH and not is_plain and not MASK.fullmatch(value)


def holds_mask(value: object) -> bool:
    """Whether a secret was taken out of any text in a value."""
    return any(map(MASK.search, _texts(value)))


def map_texts(value: T, convert: Callable[[str], str]) -> T:
    """Copy a JSON value or a dataclass with its texts converted, but for structural fields."""
    return cast(T, _mapped(value, convert, convert))


class Redactor:
    """Replaces known secrets by masks, and whatever else could not be written as UTF-8 JSON."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._masks: dict[str, str] = {}
        """By each form of each secret, longest first."""
        self._secrets: dict[str, str | None] = {}
        """By name."""
        self._plain: set[str] = set()
        """The words and numbers that secret variables hold. In prose they are left alone."""
        self._passwords: dict[str, str] = {}
        """The mask of each of those that is a password, for errors."""
        self._lock = threading.Lock()
        self.add_from(environment)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the secrets that are known."""
        return tuple(sorted(self._secrets))

    def add_from(self, environment: Mapping[str, str]) -> None:
        """Learn the secrets in variables: by their names, in their URLs, and by their looks."""
        variables = sorted(environment.items())
        for name, value in variables:
            if looks_secret(name):
                self.add(value, name, is_password=bool(_PASSWORD_NAME.search(name)))
            for _, password in _URL_PASSWORD.findall(value):
                self.add(password, name, is_password=True)
                self.add(unquote(password), name, is_password=True)
        for name, value in variables:
            for part in random_parts(name, value):
                self.add(part, name)

    def add(self, secret: str, name: str = "secret", *, is_password: bool = False) -> None:
        """Learn a secret, such as a node's `api_key`. Its mask will hold `name`.

        A password that is short, a word or a number is masked only where it is surely one.
        """
        secret = secret.strip().removeprefix("Bearer ").removeprefix("Basic ")
        name = re.sub(r"[^\w.#-]", "_", name, flags=re.ASCII)
        with self._lock:
            if could_be_secret(secret):
                self._add_secret(secret, name)
            elif secret and not MASK.fullmatch(secret):
                if len(secret) >= MIN_SECRET_LENGTH:
                    self._plain = {*self._plain, secret}
                if is_password:
                    self._add_weak_password(secret, name)

    def _add_secret(self, secret: str, name: str) -> None:
        if secret in self._masks:
            self._secrets.setdefault(name, secret)
            return
        free, number = name, 1
        while self._secrets.get(free):
            number += 1
            free = f"{name}#{number}"
        self._secrets[free] = secret
        raw = secret.encode(errors="replace")
        forms = (secret, json.dumps(secret)[1:-1], quote(raw, ""), base64.b64encode(raw).decode())
        self._add_masks(dict.fromkeys(forms, f"[redacted:{free}]"))

    def _add_weak_password(self, password: str, name: str) -> None:
        mask = f"[redacted:{name}]"
        forms = (password, quote(password.encode(errors="replace"), ""))
        self._add_masks(
            {place.format(form): place.format(mask) for place in _PASSWORD_PLACES for form in forms}
        )
        # `POSTGRES_PASSWORD=postgres` hides nothing, and errors are full of that word.
        is_a_default = password.lower() in f"{name.lower()} password true false none"
        if len(password) >= _SHORTEST_IN_AN_ERROR and not is_a_default:
            self._passwords = {password: mask, **self._passwords}

    def _add_masks(self, added: dict[str, str]) -> None:
        masks = {**added, **self._masks}
        self._masks = dict(sorted(masks.items(), key=lambda pair: -len(pair[0])))

    def add_names(self, names: Iterable[str]) -> None:
        """Note the secrets that another machine knew, so that `aligned` does as it did there."""
        for name in names:
            self._secrets.setdefault(name, None)

    def text(self, text: str) -> str:
        masks = self._masks
        if found := [form for form in masks if form in text]:
            # Masks come first, since a secret may spell part of one.
            either = "|".join((MASK.pattern, *map(re.escape, found)))
            text = re.sub(either, lambda match: masks.get(match[0], match[0]), text)
        if text.isascii():
            return text
        if masks and "…" in text:
            text = _without_cut_secrets(text, masks)
        return LONE_SURROGATE.sub("\ufffd", text)

    def error(self, text: str) -> str:
        """Redact an exception or a log, where weak passwords and those of all URLs go too."""
        text, passwords = self.text(text), self._passwords
        if found := [rf"(?<!\w){re.escape(each)}(?!\w)" for each in passwords if each in text]:
            either = "|".join((MASK.pattern, *found))
            text = re.sub(either, lambda match: passwords.get(match[0], match[0]), text)
        return _URL_PASSWORD.sub(_without_password, text)

    def apply(self, value: T) -> T:
        """Return any JSON value or dataclass as it is if it is clean, else a cleaned copy."""
        # Most values are clean, and looking takes far less time and memory than copying.
        whole = "\n".join(_texts(value))
        if self.error(whole) == whole:
            return value
        cleaned = cast(T, _mapped(value, self.text, self.error))
        return value if cleaned == value else cleaned

    def aligned(self, stored: T, current: object) -> T:
        """Redact a stored value, and spell its secrets as the redacted `current` one does.

        The two may have been made where different variables were set.
        """
        before, now = _joined(stored), _joined(current)
        if self.text(before) != before:
            before = _joined(stored := map_texts(stored, self.text))
        if MASK.search(before):
            stored = map_texts(
                stored,
                lambda text: MASK.sub(lambda m: self._counterpart(m, now) or m[0], f"\0{text}\0")[
                    1:-1
                ],
            )
        words = {self._counterpart(mask, before): mask[0] for mask in MASK.finditer(now)}
        for word, mask in words.items():
            if word and not MASK.fullmatch(word):
                stored = _replaced(stored, word, mask)
        return stored

    def _counterpart(self, mask: re.Match[str], other: str) -> str | None:
        """Find what stands for the same secret in the `other` text, between the same words."""
        text, (start, end) = mask.string, mask.span()
        left = re.split(r"(?<=\])|(?=\0)", text[max(start - _CONTEXT, 0) : start])[-1]
        right = re.split(r"(?=\[)|(?<=\0)", text[end : end + _CONTEXT])[0]
        word = rf'({MASK.pattern}|[^\s"\0]{{1,512}}?)'
        found = [each[1] for each in re.finditer(re.escape(left) + word + re.escape(right), other)]
        if mask[0] in found:
            return None
        if left.endswith(":") and right.startswith("@") and found and not self._knows(mask[1]):
            return found[0]  # a URL's password, however weak
        if not mask[1] and mask[0] not in other:  # the words around it may have changed
            found += [each[0] for each in MASK.finditer(other)]
            found += sorted(each for each in self._plain if each in other)
        return next((each for each in found if self._is_same(mask[1], each)), None)

    def _knows(self, name: str | None) -> bool:
        return name is None or name in self._secrets

    def _is_same(self, name: str | None, word: str) -> bool:
        if other := MASK.fullmatch(word):
            secret = self._secrets.get(name or "")
            return not (name and other[1]) or bool(secret and secret == self._secrets.get(other[1]))
        if name is None:  # users' own code writes this mask too, so it stands for no unknown word
            return word in self._plain
        return name not in self._secrets and could_be_secret(word)


def _without_password(url: re.Match[str]) -> str:
    return url[0] if MASK.fullmatch(url["password"]) else f"{url['user']}[redacted:password]@"


def _replaced(value: T, old: str, new: str) -> T:
    return map_texts(value, lambda text: text.replace(old, new))


def _without_cut_secrets(text: str, masks: Mapping[str, str]) -> str:
    """Mask the start of a secret before an ellipsis, and its end after one."""
    pieces = text.split("…")
    for form, mask in masks.items():
        head, tail = form[:_SHORTEST_PART], form[-_SHORTEST_PART:]
        for number in range(len(pieces) - 1) if head in text or tail in text else ():
            before, after = pieces[number : number + 2]
            sizes = range(len(form) - 1, _SHORTEST_PART - 1, -1)
            if size := next((n for n in sizes if before.endswith(form[:n])), 0):
                pieces[number] = before[:-size] + mask
            if size := next((n for n in sizes if after.startswith(form[-n:])), 0):
                pieces[number + 1] = mask + after[size:]
    return "…".join(pieces)


def _joined(value: object) -> str:
    return "\0".join(("", *_texts(value), ""))


def _texts(value: Any) -> list[str]:
    parts, texts = [value], []
    for part in filter(None, parts):  # it grows meanwhile
        if (kind := type(part)) is str:
            texts.append(part)
        elif kind is tuple:
            parts += part
        elif kind is int or kind is bool:
            continue
        elif hasattr(kind, "__dataclass_fields__"):
            parts += part.__dict__.values()
        elif isinstance(part, str):
            texts.append(part)
        elif isinstance(part, (tuple, list)):
            parts += part
        elif isinstance(part, dict):
            parts += (*part, *part.values())
        elif isinstance(part, float) and not math.isfinite(part):
            texts.append("\ud800")  # no more valid in JSON than this is
    return texts


def _mapped(value: Any, convert: Callable[[str], str], in_errors: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return convert(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if not value or isinstance(value, int):
        return value
    if isinstance(value, dict):
        keys = _mapped(list(value), convert, in_errors)
        return dict(zip(keys, _mapped(list(value.values()), convert, in_errors), strict=True))
    if isinstance(value, list | tuple):
        items = (_mapped(item, convert, in_errors) for item in value)
        return getattr(type(value), "_make", type(value))(items)
    if dataclasses.is_dataclass(value):
        kind: Any = type(value)
        changed = {
            name: _mapped(
                getattr(value, name), in_errors if name in _ERROR_FIELDS else convert, in_errors
            )
            for name in _data_fields(kind)
        }
        return dataclasses.replace(cast(Any, value), **changed)
    return value


@cache
def _data_fields(kind: Any) -> list[str]:
    return [
        field.name
        for field in dataclasses.fields(kind)
        if field.name not in _STRUCTURAL
        and not (field.name == "path" and kind.__name__ in _WITH_A_FILE)
        and Literal not in map(get_origin, (field.type, *get_args(field.type)))
    ]
