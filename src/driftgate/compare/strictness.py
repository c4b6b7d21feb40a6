"""Proves that an edited assert still fails every output that it failed before.

The asserts are as a definition stores them. What cannot be proved here counts as weaker.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence

from driftgate.core.patterns import only_forbids
from driftgate.core.values import Json, same_value

Check = dict[str, Json]

_DEFAULTS: Check = {
    **{"ignore_case": False, "any": False, "allow_empty": False, "with_inputs": False},
    **{"exists": True, "of": "output", "args": {}, "extra_body": {}, "tolerance": 0},
}
_FLOORS = ("min", "min_length")
_CEILINGS = ("max", "max_length", "cost_max", "latency_max_ms")


def is_implied(old: Check, new: Sequence[Check]) -> bool:
    """Say whether the `new` asserts together are at least as strict as the `old` one."""
    parts = [part for check in new for part in _parts(check)]
    return all(any(_implies(part, wanted) for part in parts) for wanted in _parts(old))


def _parts(written: Check) -> Iterator[Check]:
    """Split an assert into those that must all hold, with nothing written that is a default."""
    check = {
        key: value
        for key, value in written.items()
        if (value is not None or key in ("equals", "value"))
        and not (key in _DEFAULTS and same_value(value, _DEFAULTS[key]))
    }
    if check.get("critical") is None and check["type"] != "node_assertion":
        check["critical"] = _forbids(check)
    if check["type"] in ("contains", "not_contains"):
        values = check["value"] if isinstance(check["value"], list) else [check["value"]]
        groups = [values] if "any" in check else [[value] for value in values]
        if not any(str(value).startswith("[") for value in values):  # no cell that holds a list
            check.pop("any", None)
        yield from ({**check, "value": group} for group in groups)
    else:
        yield check


def _forbids(check: Check) -> bool:
    if check["type"] == "regex":
        return only_forbids(check["pattern"])
    return check["type"] == "not_contains" or check.get("times") == 0 or "exists" in check


def _implies(new: Check, old: Check) -> bool:
    def holds(key: str) -> bool:
        if (key in new) == (key in old) and same_value(new.get(key), old.get(key)):
            return True
        return key in _RULES and _RULES[key](new, old)

    return new["type"] == old["type"] and all(map(holds, new.keys() | old.keys()))


def _bound(key: str, is_tighter: Callable[[float, float], bool], absent: float) -> "_Rule":
    def rule(new: Check, old: Check) -> bool:
        # Without any bound a Python check must return true, which no bound implies.
        if old["type"] == "python" and old.keys().isdisjoint(("min", "max")):
            return False
        numbers = new.get(key, absent), old.get(key, absent)
        return all(isinstance(each, int | float) for each in numbers) and is_tighter(*numbers)

    return rule


def _texts(new: Check, old: Check) -> bool:
    """Compare what two asserts look for. A `contains` holds if it finds any of its values."""
    if old["type"] not in ("contains", "not_contains"):
        return False
    ignores_case = (new if old["type"] == "not_contains" else old).get("ignore_case")
    fold = str.casefold if ignores_case else str
    now, before = ([fold(str(value)) for value in each["value"]] for each in (new, old))
    if old["type"] == "not_contains":
        return _is_part(now[0], before[0])
    return all(any(_is_part(short, long) for short in before) for long in now)


def _is_part(short: str, long: str) -> bool:
    # A cell that holds a list, and a text with no letter or digit, are looked for in other ways.
    is_plain = any(map(str.isalnum, short)) and not (short[0] == "[" or long[0] == "[")
    return short == long or (is_plain and short in long)


def _arguments(new: Check, old: Check) -> bool:
    fewer, more = old.get("args", {}), new.get("args", {})
    if old.get("times") == 0:
        fewer, more = more, fewer
    is_comparable = not old.get("times") and isinstance(fewer, dict) and isinstance(more, dict)
    return is_comparable and all(k in more and same_value(more[k], v) for k, v in fewer.items())


def _order(new: Check, old: Check) -> bool:
    is_distinct = len(set(new["names"])) == len(new["names"])
    return is_distinct and [name for name in new["names"] if name in old["names"]] == old["names"]


def _node_text(key: str, is_stricter: Callable[[str, str], bool]) -> "_Rule":
    return lambda new, old: key not in old or (key in new and is_stricter(new[key], old[key]))


def _criticality(check: Check) -> int:
    """Rank `critical`. A node assertion that does not say is critical in what it forbids."""
    return (False, None, True).index(check.get("critical"))


_Rule = Callable[[Check, Check], bool]
_RULES: dict[str, _Rule] = {
    **{key: _bound(key, operator.ge, -math.inf) for key in _FLOORS},
    **{key: _bound(key, operator.le, math.inf) for key in _CEILINGS},
    "tolerance": lambda new, old: (
        "equals" not in old or _bound("tolerance", operator.le, 0)(new, old)
    ),
    "critical": lambda new, old: _criticality(new) >= _criticality(old),
    "value": _texts,
    "ignore_case": lambda new, old: ("ignore_case" in new) == (old["type"] == "not_contains"),
    "allow_empty": lambda new, _: "allow_empty" not in new,
    # A case's own assert that forbids covers every turn.
    "turn": lambda new, old: "turn" not in new and _forbids(old) and "of" not in old,
    "args": _arguments,
    "times": lambda new, old: "times" not in old and new["times"] > 0,
    "names": _order,
    "name": lambda _, old: old["type"] == "node_assertion",
    "contains": _node_text("contains", lambda new, old: _is_part(old, new)),
    "lacks": _node_text("lacks", _is_part),
    **{key: _node_text(key, operator.eq) for key in ("matches", "judge")},
    "judge_model": lambda _, old: "judge" not in old,
    "equals": lambda _, old: "equals" not in old,
}
"""For each key that may differ: whether the new assert is, in that key, as strict as the old."""
