import json
from datetime import UTC, datetime

import genai_prices
import pytest

from driftgate.llm.prices import Tokens, cost_of, listed_rates
from driftgate.llm.replay.turn import RawReply
from driftgate.llm.turns import Endpoint, Price
from tests.support.model_calls import BEDROCK_CLAUDE, read, read_raw
from tests.support.model_requests import ask
from tests.support.model_server import Reply

MINE, OPUS = "http://models.invalid", "claude-opus-4-8"


def listed_cost(provider, model, **tokens):
    noon = datetime.now(UTC).replace(hour=12, minute=0)
    price = genai_prices.calc_price(
        genai_prices.Usage(**tokens), model, provider_id=provider, genai_request_timestamp=noon
    )
    return pytest.approx(float(price.total_price))


@pytest.mark.parametrize("prompt", [1000, 200_000, 200_001, 900_000])
@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("openai", "gpt-4o-mini"),
        ("anthropic", "claude-sonnet-4-5"),
        ("google", "gemini-2.5-pro"),
        ("deepseek", "deepseek-chat"),
        ("groq", "llama-3.3-70b-versatile"),
        ("mistral", "mistral-large-latest"),
        ("openrouter", "openai/gpt-4o"),
        ("together", "meta-llama/Llama-3.3-70B-Instruct-Turbo"),
    ],
)
def test_costs_agree_with_the_library(provider, model, prompt):
    cost = cost_of(Tokens(prompt, 50, 300, 200), listed_rates(provider, model))
    cached = {"cache_read_tokens": 300, "cache_write_tokens": 200}
    assert cost == listed_cost(provider, model, input_tokens=prompt, output_tokens=50, **cached)


@pytest.mark.parametrize(
    ("provider", "model"), [("openai", "gpt-4o-mini"), ("anthropic", "claude-sonnet-4-5")]
)
def test_cached_tokens_in_a_reply_are_priced(start, server, provider, model):
    server.answer = lambda body: Reply("ok", input_tokens=1000, cached_tokens=800)
    cost = start().session().turn(ask(model=model)).usage.cost
    tokens = {"input_tokens": 1000, "cache_read_tokens": 800, "output_tokens": 5}
    assert cost == listed_cost(provider, model, **tokens)


def test_an_unknown_price_is_none_until_one_is_given(start):
    session = start().session()
    priced = Endpoint(price=Price(input=1000, output=2000))
    assert session.turn(ask(model="homemade"), endpoint=priced).usage.cost == 0.02
    assert session.turn(ask(), endpoint=priced).usage.cost == 0.02
    assert session.spend == 0.04
    assert session.turn(ask(model="homemade")).usage.cost is None
    assert session.spend is None


def test_a_local_ollama_is_free(start, server):
    session = start({"OLLAMA_API_BASE": server.url}).session()
    assert session.turn(ask(model="ollama/llama3")).usage.cost == 0
    assert session.turn(ask(model="ollama/big:cloud")).usage.cost is None


def test_iterations_and_fast_mode_are_priced():
    def used(kind, tokens, **fields):
        return {"type": kind, "input_tokens": tokens, "output_tokens": 100, **fields}

    def cost(**usage):
        fields = {"usage": {"input_tokens": 1000, "output_tokens": 100, **usage}}
        reply = RawReply(200, "", json.dumps({"content": [], "model": OPUS, **fields}))
        return read_raw(
            "POST", "/v1/messages", {"model": OPUS, "messages": []}, reply
        ).result.usage.cost

    def listed(model, tokens, context=None):
        usage = genai_prices.Usage(input_tokens=tokens, output_tokens=100)
        return float(genai_prices.calc_price(usage, model, price_context=context).total_price)

    advisor = used("advisor_message", 500, model="claude-haiku-4-5")
    iterations = [used("compaction", 150_000), advisor, used("message", 1000)]
    expected = listed(OPUS, 150_000) + listed("claude-haiku-4-5", 500) + listed(OPUS, 1000)
    assert cost(iterations=iterations) == pytest.approx(expected)
    assert cost(speed="fast") == pytest.approx(listed(OPUS, 1000, {"speed": "fast"}))
    assert cost(speed="fast") > cost(speed="standard")


@pytest.mark.parametrize(
    ("api", "host", "variable", "named", "provider", "model"),
    [
        ("azure", MINE, "", "gpt-4o-mini-2024-07-18", "azure", "gpt-4o-mini"),
        ("chat", "https://api.x.ai", "", "grok-3", "x-ai", "grok-3"),
        ("chat", "https://api.deepseek.com", "", "deepseek-chat", "deepseek", "deepseek-chat"),
        ("chat", MINE, "DEEPSEEK_BASE_URL", "deepseek-chat", "deepseek", "deepseek-chat"),
        ("invoke", MINE, "", None, "aws", BEDROCK_CLAUDE),
        ("gemini", MINE, "", None, "google", "gemini-2.5-flash"),
    ],
)
def test_an_sdks_call_has_its_hosts_prices(api, host, variable, named, provider, model):
    turn = read(api, Reply("ok", model=named), host=host, environment={variable: host})
    assert turn.result.usage.cost == listed_cost(provider, model, input_tokens=10, output_tokens=5)
