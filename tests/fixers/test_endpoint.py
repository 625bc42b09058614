"""Endpoints misbehave; the user gets a cause, never a traceback."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest

from pytest_closeloop.core.clock import Clock
from pytest_closeloop.llm import discovery
from pytest_closeloop.llm.endpoint import Endpoint, Overflow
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
def ask(connected, server):
    def ask(*steps):
        server.steps = steps
        endpoint = Endpoint(connected[1], "m", "auto", Clock(60), lambda event: None)
        return endpoint.complete(Request((Message("user", "hello \ud800"),), 16000, 0, 60))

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


def test_openai_credentials_stay_away_from_a_projects_own_url(shop):
    with StandIn([RIGHT]) as other:
        shop.write({"pyproject.toml": f"[tool.closeloop]\nbase_url = '{other.url}'\n"})
        assert shop.loop([RIGHT], OPENAI_ORG_ID="standin-org", CLOSELOOP_MODEL="").fixed
    assert "standin-" not in str(other.requests[0].headers)
    assert other.requests[0].body["model"] == "standin"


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


def test_cut_off_reply_gets_a_smaller_ask(shop):
    run = shop.loop([Completion(None, finish_reason="length"), RIGHT])
    assert run.fixed
    assert "send less" in run.requests[1].text
