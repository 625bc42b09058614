"""Endpoints misbehave; the user gets a cause, never a traceback."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest

from pytest_closeloop.core.clock import Clock
from pytest_closeloop.llm import discovery
from pytest_closeloop.llm.endpoint import Endpoint, Lost, Overflow
from pytest_closeloop.llm.sdk import Sdk
from pytest_closeloop.records import Halt, Message, Request
from pytest_closeloop.settings import Settings
from support.shop import RIGHT
from support.standin import Completion, Raw, StandIn, api_error


@pytest.fixture(scope="module")
def connected():
    with (
        StandIn([]) as server,
        closing(Sdk(Settings(base_url=server.url), os.environ, Path("/nowhere"))) as sdk,
    ):
        yield server, sdk


@pytest.fixture
def server(connected):
    connected[0].requests.clear()
    connected[0].pages.clear()
    return connected[0]


@pytest.fixture
def news():
    """Events, and the replies that were lost."""
    return []


@pytest.fixture
def ask(connected, server, news):
    def ask(*steps, **settings):
        server.steps = steps
        endpoint = Endpoint(connected[1], "m", Settings(**settings), Clock(60), news.append)
        while True:
            try:
                return endpoint.complete(
                    Request((Message("user", "hello \ud800"),), 16000, 0, 60, True)
                )
            except Lost as lost:
                news.append(lost)
                if lost.ending:
                    raise lost.ending from None

    return ask


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (api_error(401, "Incorrect", code="invalid_api_key"), "API key"),
        (api_error(404, "No such thing", code="model_not_found"), "has no model 'm'"),
        (api_error(429, "Sorry", type="insufficient_quota"), "quota"),
        (api_error(429, "Sorry", code="project_spend_limit_exceeded"), "quota"),
        (api_error(402, "Pay"), "quota"),
        (Raw(200, "<html>Sign in</html>"), "web page"),
        (Raw(429, "{}", {"Retry-After": "3600"}), "asks to wait 3600 s"),
        (api_error(400, "Something else"), "Something else"),
    ],
)
def test_hopeless_error_stops_at_once(ask, server, answer, cause):
    with pytest.raises(Halt, match=cause):
        ask(answer)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "answer",
    [
        api_error(503, "Overloaded"),
        Raw(429, "{}", {"Retry-After": "0.1"}),
        Raw(502, "<html>Bad gateway</html>"),
        api_error(200, "Provider failed"),
        Raw(200, '{"choices": []}'),
        Raw(200, '{"choices": ['),
        Completion("half", finish_reason="error"),
    ],
)
def test_passing_fault_is_retried(ask, answer):
    assert ask(answer, "fine").text == "fine"


@pytest.mark.parametrize(
    "answer",
    [
        api_error(400, "Too long", code="context_length_exceeded"),
        api_error(400, "Too long", type="exceed_context_size_error"),
        api_error(400, "This model's maximum context length is 8192 tokens; lower max_tokens"),
        Raw(400, json.dumps({"error": "The context length is too small"})),
        Raw(
            400,
            json.dumps([{"error": {"message": "exceeds the maximum number of tokens allowed"}}]),
        ),
        api_error(200, "litellm.ContextWindowExceededError"),
        api_error(
            429,
            "Request too large for m on tokens per min (TPM): Limit 30000, Requested 31000. The input or output tokens must be reduced in order to run successfully.",
            code="rate_limit_exceeded",
        ),
    ],
)
def test_overflow_is_recognised(ask, answer):
    with pytest.raises(Overflow):
        ask(answer)


def test_refused_parameters_are_swapped_or_dropped(ask, server):
    def picky(request):
        refused = request.body.keys() & {"temperature", "max_tokens"}
        if request.body.get("max_completion_tokens", 0) > 4096:
            return api_error(400, "max_completion_tokens is too large")
        return api_error(400, f"Unsupported parameter: {min(refused)}") if refused else "fine"

    assert ask(picky).text == "fine"
    assert server.requests[-1].body["max_completion_tokens"] == 4000


def events(*chunks, done=True, kind="text/event-stream"):
    lines = [*map(json.dumps, chunks), *["[DONE]"] * done]
    return Raw(200, "".join(f"data: {line}\n\n" for line in lines), {"Content-Type": kind})


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


@pytest.mark.parametrize(
    "answer",
    [
        events(delta(reasoning="hm"), delta(content="fi"), delta(content="ne"), {"choices": []}),
        events(delta(content="fine"), kind="application/json"),
        Raw(200, json.dumps({"choices": [{"message": {"content": "fine"}}]})),
        lambda request: api_error(400, "No streaming here") if "stream" in request.body else "fine",
        lambda request: (
            api_error(422, "stream_options?") if "stream_options" in request.body else "fine"
        ),
    ],
    ids=["chunks", "mislabelled", "plain", "refuses", "refuses options"],
)
def test_reply_arrives_however_the_server_streams(ask, server, answer):
    assert ask(answer).text == "fine"
    assert server.requests[0].body["stream"] is True


def test_growing_reply_is_announced(ask, news):
    ask(events(delta(content="def total")))
    assert (news[0].stage, news[0].detail) == ("the model is writing: 9 characters", "def total")


@pytest.mark.parametrize(
    ("answer", "tokens"),
    [
        (events(delta(content="x" * 350), done=False), 100),
        (events(delta(content="x" * 35), {"error": {"message": "Gone"}}), 10),
        (Raw(504, "<html>Time-out</html>"), 2000),
    ],
)
def test_lost_reply_has_an_estimate_and_is_asked_for_again(ask, news, answer, tokens):
    assert ask(answer, "fine").text == "fine"
    assert [one.estimate.completion_tokens for one in news if isinstance(one, Lost)] == [tokens]


def test_all_that_is_billed_is_read(ask):
    usage = {"prompt_tokens": 600, "completion_tokens": 50, "total_tokens": 9600}
    usage["prompt_tokens_details"] = {"cached_tokens": 100, "cache_write_tokens": 400}
    reply = ask(events(delta(content="fine"), {"choices": [], "usage": usage}))
    assert (reply.completion_tokens, reply.cached_tokens, reply.cache_write_tokens) == (
        9000,
        100,
        400,
    )


@pytest.mark.parametrize(
    "refusal",
    [
        api_error(400, "The maximum tokens asked for exceed this model's limit of 4096."),
        api_error(
            402, "You asked for up to 16000 tokens, but can only afford 4096. Use fewer max_tokens."
        ),
        api_error(400, "max_tokens: 16000 > 4096, the most for model-20250219"),
    ],
)
def test_reply_limit_is_lowered_to_the_one_that_is_named(ask, server, refusal):
    assert ask(refusal, "fine").text == "fine"
    assert server.requests[1].body["max_tokens"] == 4096


def test_refused_effort_is_dropped(ask, server):
    assert ask(api_error(400, "m does not support thinking"), "ok", reasoning_effort="low").text
    assert [request.body.get("reasoning_effort") for request in server.requests] == ["low", None]


@pytest.mark.parametrize(
    ("body", "waited"),
    [
        ({"error": {"message": "Too many tokens."}}, 91.5),
        ([{"error": {"message": "Slow down.", "details": [{"retryDelay": "25s"}]}}], 210),
        ({"error": {"message": "Please try again in 0m45.5s."}}, 364),
    ],
)
def test_rate_limit_is_waited_out_for_over_a_minute(ask, monkeypatch, body, waited):
    waits = []
    monkeypatch.setattr("pytest_closeloop.llm.endpoint.sleep", waits.append)
    with pytest.raises(Halt, match="429"):
        ask(Raw(429, json.dumps(body)))
    assert sum(waits) == waited


def test_cause_that_a_gateway_wraps_is_shown(ask):
    inner = json.dumps({"error": {"message": "This deployment was retired."}})
    with pytest.raises(Halt, match="Provider error: This deployment was retired"):
        ask(
            Raw(
                400,
                json.dumps({"error": {"message": "Provider error", "metadata": {"raw": inner}}}),
            )
        )


def test_ollama_loads_the_model_before_its_window_is_read():
    class Pages(dict):
        def __getitem__(self, path):
            if path == "/api/generate":
                self["/api/ps"] = {"models": [{"name": "m", "context_length": 32768}]}
            return super().__getitem__(path)

    with (
        StandIn([], Pages({"/api/ps": {"models": []}, "/api/generate": {}})) as ollama,
        closing(Sdk(Settings(base_url=ollama.url), os.environ, Path("/nowhere"))) as sdk,
    ):
        assert discovery.window_of("m", sdk, Clock(60)) == 32768


def test_reply_that_came_too_late_is_not_taken_for_the_next_one():
    with (
        StandIn([Completion("late", delay=30), "next"]) as server,
        closing(Sdk(Settings(base_url=server.url), os.environ, Path("/nowhere"))) as sdk,
    ):
        body = {"model": "m", "messages": []}
        sdk.call("/models", None, Clock(60))
        with pytest.raises(Halt):
            sdk.call("/chat/completions", body, Clock(2), seconds=60)
        assert "next" in sdk.call("/chat/completions", body, Clock(60)).text


def test_model_that_needs_the_responses_api(ask, server):
    message = {"type": "message", "content": [{"type": "output_text", "text": "fine"}]}
    body = {
        "output": [{"type": "reasoning"}, message],
        "usage": {"input_tokens": 5, "output_tokens": 9},
    }
    reply = ask(
        api_error(404, "This model is only supported in v1/responses"), Raw(200, json.dumps(body))
    )
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens) == ("fine", 5, 9)
    assert server.requests[1].body["store"] is False


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/v1/models": {"data": [{"id": "m", "max_model_len": 11}]}}, 11),
        ({"/v1/models": {"data": [{"id": "x"}, {"id": "m", "context_length": 12}]}}, 12),
        ({"/props": {"default_generation_settings": {"n_ctx": 13}}}, 13),
        ({"/api/ps": {"models": [{"name": "m:latest", "context_length": 14}]}}, 14),
        ({"/api/ps": {"models": []}, "/api/show": {"parameters": "num_ctx   15"}}, 15),
        (
            {
                "/api/v1/models": {
                    "models": [
                        {"loaded_instances": [{"id": "m", "config": {"context_length": 16}}]}
                    ]
                }
            },
            16,
        ),
        ({"/props": {"default_generation_settings": 3}}, None),
    ],
)
def test_window_is_learnt_where_the_server_tells_it(connected, server, pages, window):
    server.pages.update(pages)
    assert discovery.window_of("m", connected[1], Clock(60)) == window


def test_several_models_and_no_choice_names_them(connected, server):
    server.pages["/v1/models"] = {"data": [{"id": "one"}, {"id": "two"}]}
    with pytest.raises(Halt, match="one, two"):
        discovery.only_model(connected[1], Clock(60))


def test_server_is_down(shop):
    with StandIn([RIGHT]) as gone:
        pass
    run = shop.loop([RIGHT], OPENAI_BASE_URL=gone.url)
    assert (run.status, run.ending) == (1, ("unfixed", "endpoint_error"))
    assert f"Cannot reach {gone.url}" in run.output


@pytest.mark.no_replay
def test_openai_credentials_stay_away_from_a_projects_own_url(shop):
    with StandIn([RIGHT]) as other:
        shop.write({"pyproject.toml": f"[tool.closeloop]\nbase_url = '{other.url}'\n"})
        assert shop.loop([RIGHT], OPENAI_ORG_ID="standin-org", CLOSELOOP_MODEL="").fixed
    assert "standin-" not in str(other.requests[0].headers)
    assert other.requests[0].body["model"] == "standin"


@pytest.mark.no_replay
def test_overflow_shrinks_the_prompt_and_truncation_is_reported(project):
    body = "".join(f"    x = x + {n} - {n}\n" for n in range(40))
    chain = "".join(f"def f{n}(x):\n{body}    return f{n + 1}(x)\n" for n in range(12))
    test = "import deep\ndef test_deep(): assert deep.f0(3) == 3"
    project.write({"deep.py": chain + "def f12(x):\n    return -x\n", "test_deep.py": test})
    fix = "deep.py\n```python\ndef f12(x):\n    return x\n```"
    overflow = api_error(400, "Too long", code="context_length_exceeded")
    run = project.loop([Completion("Hm.", prompt_tokens=900), overflow, fix])
    assert (run.fixed, run.report["iterations"]) == (True, 2)
    assert len(run.requests[2].text) < len(run.requests[1].text)
    assert "probably truncated" in run.output


@pytest.mark.no_replay
def test_cut_off_reply_gets_a_smaller_ask(shop):
    run = shop.loop([Completion(None, finish_reason="length"), RIGHT])
    assert run.fixed
    assert "send less" in run.requests[1].text


def test_azure_asks_for_the_responses_api_and_its_named_events_are_read(ask, server):
    message = "The chatCompletion operation does not work with the specified model, m."
    output = [{"type": "message", "content": [{"type": "output_text", "text": "a\u2028b"}]}]
    event = json.dumps(
        {"type": "response.completed", "response": {"output": output}}, ensure_ascii=False
    )
    stream = Raw(
        200,
        f": ping\r\n\r\nevent: response.completed\r\ndata: {event}\r\n\r\n",
        {"Content-Type": "text/event-stream"},
    )
    assert ask(api_error(400, message, code="OperationNotSupported"), stream).text == "a\u2028b"
    assert "input" in server.requests[-1].body
