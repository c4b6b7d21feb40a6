"""A secret is gone wherever it stood, and nothing else changes."""

import base64
import json
import random
import string
import uuid
from dataclasses import replace
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.redaction import Redactor
from driftgate.results.attempt import Attempt
from driftgate.results.codec import encode
from driftgate.results.findings import Finding
from tests.support.rows import snapshot_of
from tests.support.strategies import json_values

HOLE = "\ue000"
secrets = st.text('0123456789XYZ"\\/+ é\n', min_size=6, max_size=20).map("sk{}Q".format)
FORMS = [
    str,
    lambda secret: json.dumps(secret)[1:-1],
    lambda secret: quote(secret, safe=""),
    lambda secret: base64.b64encode(secret.encode()).decode(),
]


def filled(value, text):
    return json.loads(json.dumps(value).replace(json.dumps(HOLE)[1:-1], json.dumps(text)[1:-1]))


@given(json_values(st.text(f"ab {HOLE}", max_size=4)), secrets, st.sampled_from(FORMS))
def test_exactly_the_secret_is_replaced(template, secret, form):
    redactor = Redactor({"SERVICE_TOKEN": secret})
    cleaned = redactor.apply(Attempt(snapshot_of(filled(template, form(secret)))))
    assert encode(cleaned) == encode(
        Attempt(snapshot_of(filled(template, "[redacted:SERVICE_TOKEN]")))
    )
    assert redactor.apply(cleaned) == cleaned


@given(secrets, secrets, st.integers(0, 6))
def test_secrets_that_overlap_leave_no_part_of_either(first, second, shared):
    """A key and the same key with a suffix, or a password inside a connection string."""
    longer = first[: len(first) - shared] + second if shared else first + second
    redactor = Redactor({"A_KEY": first, "B_KEY": second, "C_KEY": longer})
    assert redactor.text(f"<{longer}>") in ("<[redacted:B_KEY]>", "<[redacted:C_KEY]>")


@given(json_values(st.text(st.characters() | st.just("\ud83d"), max_size=4), st.floats()))
def test_any_value_becomes_strict_utf_8_json(value):
    cleaned = Redactor({}).apply(value)
    assert json.loads(json.dumps(cleaned, ensure_ascii=False, allow_nan=False).encode()) == cleaned


@pytest.mark.parametrize(
    ("value", "is_secret"),
    [
        *((plain, False) for plain in ("password", "completed", "Production", "over_budget")),
        *((plain, False) for plain in ("10000000", "0.000001", "ENABLED_", "short1")),
        *(
            (secret, True)
            for secret in ("hunter2hunter2", "supersecret", "kXzqpWmnvb", "a-b-c-d-e")
        ),
        *((secret, True) for secret in ("qwrtzpsdfg", "4111111111111111", "correcthorsebattery")),
    ],
)
def test_plain_words_and_numbers_are_no_secrets(value, is_secret):
    for name, held in (("AUTH_STATE", value), ("DATABASE_URL", f"postgres://app:{value}@db/x")):
        assert Redactor({name: held}).text(value) == (f"[redacted:{name}]" if is_secret else value)


def test_different_secrets_stay_different_under_one_name():
    redactor = Redactor({})
    for secret in ("first-key-1", "second-key-2", "first-key-1"):
        redactor.add(secret, "api key")
    assert redactor.text("first-key-1 second-key-2") == "[redacted:api_key] [redacted:api_key#2]"


def test_a_mask_is_not_redacted_again():
    redactor = Redactor({"A_VERY_LONG_NAMED_KEY": "sk-12345678", "KEY_IN": "A_VERY_LONG_NAMED_KEY"})
    assert redactor.text(redactor.text("sk-12345678")) == "[redacted:A_VERY_LONG_NAMED_KEY]"


@pytest.mark.parametrize("value", ["llm_replay_mismatch", "evals/login.yaml"])
def test_no_stored_field_changes_its_meaning(value):
    where = Location("evals/login.yaml")
    finding = Finding("llm_replay_mismatch", "error", Diagnostic(value, where))
    cleaned = Redactor({"AUTH_TEST": value}).apply(finding)
    assert cleaned == replace(finding, diagnostic=Diagnostic("[redacted:AUTH_TEST]", where))


def test_a_secret_that_was_cut_leaves_no_part():
    redactor = Redactor({"A_KEY": "sk-0123456789abcdef"})
    assert (
        redactor.text("is sk-01234… and …89abcdef.")
        == "is [redacted:A_KEY]… and …[redacted:A_KEY]."
    )
    assert redactor.text("ask-…") == "ask-…"


A, B = "sk-aaaa1111", "sk-bbbb2222"


@pytest.mark.parametrize(
    ("stored", "output", "environment", "equal"),
    [
        (A, A, {"A_KEY": A}, True),  # the variable is new
        ("[redacted:A_KEY]", A, {}, True),  # it is gone
        (A, "[redacted:A_KEY]", {}, True),  # a replay without it
        ("[redacted:A_KEY]", B, {"A_KEY": B}, True),  # it was rotated
        ("[redacted:B_KEY]", A, {"A_KEY": A, "B_KEY": A}, True),
        ("[redacted]", A, {"A_KEY": A}, True),
        ("[redacted:A_KEY]", "[redacted]", {}, True),
        ("[redacted]", "10000000", {"TOKEN_LIMIT": "10000000"}, True),
        ("10000000", "[redacted]", {"TOKEN_LIMIT": "10000000"}, True),
        ("[redacted:A_KEY]", B, {"A_KEY": A, "B_KEY": B}, False),
        ("[redacted:A_KEY]", "[redacted:B_KEY]", {}, False),
        ("[redacted:A_KEY]", B, {"A_KEY": A}, False),
        ("[redacted:A_KEY]", "unavailable", {}, False),
        ("[redacted]", "4111111111111111", {}, False),  # the agent's own masking broke
        ("10000000", "20000000", {"TOKEN_LIMIT": "10000000", "TOKEN_BUDGET": "20000000"}, False),
    ],
)
@pytest.mark.parametrize("sentence", ["{}", "It is {}.", '["{}", "x"] or {}'])
def test_a_baseline_made_with_other_variables(stored, output, environment, equal, sentence):
    redactor = Redactor(environment)
    current = redactor.apply(snapshot_of(sentence.replace("{}", output)))
    baseline = redactor.aligned(snapshot_of(sentence.replace("{}", stored)), current)
    assert (baseline == current) == equal
    assert A not in environment.values() or A not in repr(baseline)


SHA = "0283d62f1c9a4b7e8d5063a1f2b4c6d8e0a1b3c5"
RANDOM = "k3XfQ9mZr2LtV8wYb5NcD7hJ"


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("SLACK_WEBHOOK_URL", f"https://hooks.example/services/T024BE7LD/B01/{RANDOM}", RANDOM),
        ("HOOK_PATH", f"/services/T024BE7LD/{RANDOM}", RANDOM),
        ("ALERTS", f"https://alerts.example/v1?sig={SHA}", SHA),
        ("TENANT", "5f0c1d9e-7a42-4b6f-9c3d-2e8a1b7f4d60", "5f0c1d9e-7a42-4b6f-9c3d-2e8a1b7f4d60"),
        ("SETTINGS", f'{{"region": "eu", "id": "{RANDOM}"}}', RANDOM),
        ("BUILD", SHA, None),
        ("IMAGE", f"ghcr.io/o/r:{SHA}", None),
        ("LINK", f"https://github.com/o/r/commit/{SHA}", None),
        ("PATH", f"/usr/bin:/usr/{RANDOM}/bin", None),
        ("GITHUB_OUTPUT", f"/github/file_commands/set_output_{RANDOM}", None),
        ("RUNNER_TRACKING_ID", f"github_{RANDOM}", None),
        ("MODEL", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", None),
        ("MODEL", "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8", None),
        ("BUCKET", "myProductionBucket2026", None),
        ("STARTED", "20261230-034500-000123", None),
    ],
)
def test_a_long_random_value_is_a_secret_whatever_its_name(name, value, hidden):
    expected = value.replace(hidden, f"[redacted:{name}]") if hidden else value
    assert Redactor({name: value}).text(value) == expected


def test_nearly_every_random_token_is_recognised():
    dice, letters = random.Random(1), string.ascii_letters + string.digits
    tokens = [
        *("".join(dice.choices(letters, k=24)) for _ in range(500)),
        *("".join(dice.choices(letters + "-_", k=43)) for _ in range(500)),
        *(dice.randbytes(16).hex() for _ in range(500)),
        *(str(uuid.UUID(int=dice.getrandbits(128))) for _ in range(500)),
    ]
    missed = [each for each in tokens if Redactor({"HOOK": each}).text(each) == each]
    assert len(missed) <= 2, missed


@pytest.mark.parametrize("password", ["Sunflowers", "Tr0ub4d", "12345678901234"])
def test_a_weak_password_is_masked_in_urls_and_errors_and_not_in_prose(password):
    redactor, mask = Redactor({"DB_PASSWORD": password}), "[redacted:DB_PASSWORD]"
    prose, url, error = "We sell {}.", "postgres://app:{}@db/x", "login as app/{} failed"
    attempt = Attempt(
        snapshot_of([prose.format(password), url.format(password)]),
        error=Diagnostic(error.format(password)),
    )
    assert redactor.apply(attempt) == Attempt(
        snapshot_of([prose.format(password), url.format(mask)]),
        error=Diagnostic(error.format(mask)),
    )


def test_an_error_keeps_its_limits_and_defaults_and_loses_any_urls_password():
    redactor = Redactor({"TOKEN_LIMIT": "4096", "POSTGRES_PASSWORD": "postgres"})
    assert redactor.error("postgres: over 4096 at redis://:abc@cache") == (
        "postgres: over 4096 at redis://:[redacted:password]@cache"
    )


def test_a_urls_weak_password_is_no_change_where_its_variable_is_unset():
    current = snapshot_of("Use postgres://app:Sunflowers@db/x")
    stored = Redactor({"DB_PASSWORD": "Sunflowers"}).apply(current)
    assert stored != current
    assert Redactor({}).aligned(stored, current) == current
