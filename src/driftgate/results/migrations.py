"""Brings stored results of formats 1 and 2 to today's shape, before they are decoded.

Each function edits parsed JSON in place and returns it. Each must leave today's format as it is,
because a store's rows do not say which release wrote them.
"""

from driftgate.core.values import Json

_LIMITS = ("min_similarity", "max_cost_delta", "max_latency_delta_ms", "node")
_METRIC_TYPES = {"bool": (bool,), "number": (int, float)}


def migrate_run(run: Json) -> Json:
    _migrate_findings(run.get("findings", ()))
    for case in run.get("cases", ()):
        migrate_case(case)
    return run


def migrate_case(case: Json) -> Json:
    _migrate_findings(case.get("findings", ()))
    if case.get("baseline"):
        migrate_snapshot(case["baseline"]["snapshot"])
    for attempt in case["attempts"]:
        migrate_snapshot(attempt["snapshot"])
    _migrate_comparison(case.get("comparison"))
    sampling = case.get("sampling") or {}
    for sample in (*sampling.get("samples", ()), *sampling.get("further", ())):
        migrate_snapshot(sample["attempt"]["snapshot"])
        _migrate_comparison(sample.get("comparison"))
    return case


def migrate_base_state(state: Json) -> Json:
    _migrate_findings(state.get("findings", ()))
    for baseline in state.get("baselines", ()):
        migrate_snapshot(baseline["snapshot"])
    return state


def migrate_manifest(manifest: Json) -> Json:
    _migrate_findings((*manifest.get("gate_changes", ()), *manifest.get("findings", ())))
    return manifest


def migrate_snapshot(snapshot: Json) -> Json:
    for each in (snapshot, *(snapshot.get("samples") or {}).get("passing", ())):
        for call in each.get("tool_calls", ()):
            # Format 2 has this as the result of a tool that is only declared, which has none.
            if call.get("result") == f"Error: the tool {call['name']} has no handler":
                del call["result"]
    # Format 1 has no `others`, so a metric's values of another type are counted from the subcases.
    subcases = [each for each in snapshot.get("subcases", ()) if each["status"] != "skipped"]
    for metric in snapshot.get("metrics", ()):
        name, types = metric["name"], _METRIC_TYPES.get(metric["type"])
        if types and "others" not in metric:
            values = (each["metrics"][name] for each in subcases if name in each["metrics"])
            metric["others"] = sum(type(value) not in types for value in values)
    return snapshot


def _migrate_comparison(comparison: Json) -> None:
    """Type the broken limits, which format 1 has only as texts."""
    if comparison and (texts := comparison.pop("violations", ())) and not comparison.get("broken"):
        comparison["broken"] = [
            {"limit": next(filter(text.startswith, _LIMITS), "metric"), "text": text}
            for text in texts
        ]


def _migrate_findings(findings: Json) -> None:
    """Fill in the fields that format 1 has only among the `details`."""
    for finding in findings:
        details = finding.get("details", {})
        if not finding.get("cases") and "suite" in details and "case_id" in details:
            ids = details.get("case_ids", [details["case_id"]])
            finding["cases"] = [[details["suite"], case_id] for case_id in ids]
            finding["assert_index"] = details.get("assert_index")
        finding["diff"] = finding.get("diff") or details.get("diff")
