"""Reaching a model and paying for it: commands, proxies, prices, reasoning."""

import shlex
import sys

import psutil
import pytest

from pytest_closeloop.llm import prices
from pytest_closeloop.llm.budget import Budget
from pytest_closeloop.llm.sdk_process import proxy_for
from pytest_closeloop.records import Message, Price, Reply, Request
from pytest_closeloop.settings import DEFAULT_MODEL, Settings
from support.shop import APPLY, BUG, CURED, RIGHT, wrong
from support.standin import Completion, Raw, StandIn

pytestmark = pytest.mark.no_replay

PRICED = {"CLOSELOOP_INPUT_PRICE": "2", "CLOSELOOP_OUTPUT_PRICE": "10"}


def as_the_model(project, code):
    project.write({"tools/ask.py": code})
    return {"CLOSELOOP_MODEL_COMMAND": shlex.join([sys.executable, "tools/ask.py"])}


def test_command_reads_the_whole_conversation_in_an_empty_folder(shop):
    code = "import os, sys\nprompt = sys.stdin.read()\nassert not os.listdir()\n"
    code += f"assert {BUG!r} in prompt\nprint({RIGHT!r} if '378' in prompt else {wrong(6)!r})\n"
    run = shop.loop(None, APPLY, **as_the_model(shop, code))
    assert (run.status, run.report["iterations"], shop.read("cart.py")) == (0, 2, CURED)
    assert run.report["tokens"] > 1000


def test_doctor_quotes_the_commands_own_error(project):
    run = project.run("closeloop", "doctor", **as_the_model(project, "exit('Please log in.')"))
    assert (run.status, "status 1: Please log in." in run.output) == (1, True)


@pytest.mark.cold
@pytest.mark.limits
def test_all_that_a_command_started_ends_at_the_time_limit(shop, tmp_path):
    code = "import pathlib, subprocess, time\n"
    code += "child = subprocess.Popen(['sleep', '300'], start_new_session=True)\n"
    code += f"pathlib.Path({str(tmp_path / 'pid')!r}).write_text(str(child.pid))\ntime.sleep(300)"
    run = shop.loop(None, CLOSELOOP_MAX_SECONDS="6", **as_the_model(shop, code))
    assert run.ending == ("unfixed", "time")
    states = {process.pid: process.info["status"] for process in psutil.process_iter(["status"])}
    assert states.get(int((tmp_path / "pid").read_text())) in (None, psutil.STATUS_ZOMBIE)


def test_local_model_is_not_reached_through_a_proxy(shop):
    with StandIn([]) as proxy:  # It answers every proxied request with 404.
        url = proxy.url.removesuffix("/v1")
        run = shop.loop([RIGHT], http_proxy=url, ALL_PROXY="socks5://127.0.0.1:9", no_proxy="")
    assert (run.fixed, "proxy" in run.output.replace("through_a_p", "")) == (True, False)
    assert "temperature" not in run.requests[0].body


@pytest.mark.parametrize(
    ("host", "is_proxied"),
    [
        ("localhost:1", False),
        ("[::1]", False),
        ("127.8.0.1", False),
        ("in.example", False),
        ("far.example", True),
    ],
)
def test_which_hosts_go_through_the_proxy(monkeypatch, host, is_proxied):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "in.example")
    assert bool(proxy_for(f"http://{host}/v1")) is is_proxied


def test_lost_replies_count_against_the_budget(shop):
    run = shop.loop([Raw(504, "Time-out")], CLOSELOOP_MAX_COST_USD="0.04", **PRICED)
    assert (run.ending, run.report["iterations"], len(run.requests)) == (
        ("unfixed", "budget"),
        0,
        2,
    )
    assert 0.03 < run.report["cost_usd"] <= 0.04


def test_model_that_thinks_past_the_limit_gets_more_room(shop):
    run = shop.loop([Completion("", finish_reason="length"), RIGHT])
    assert [request.body["max_tokens"] for request in run.requests] == [16_000, 32_000]
    assert "Reasoning used up" in run.output


def test_cache_writes_cost_more():
    request = Request((Message("user", "x"),), 100, 0, 1)
    reply = Reply("", False, 1_000_000, 100_000, 100_000, cache_write_tokens=400_000)
    spent = Budget(Settings()).charged(request, reply, Price(2, 10, 0.2, 2.5)).cost_usd
    assert spent == pytest.approx(0.5 * 2 + 0.1 * 0.2 + 0.4 * 2.5 + 0.1 * 10)


@pytest.mark.parametrize(
    "name", [DEFAULT_MODEL, f"openai/{DEFAULT_MODEL}-2026-11-05", "anthropic/claude-sonnet-4.5"]
)
def test_own_table_knows_common_models(name):
    known = prices.from_table(name)
    assert Price(*known["price"]).output > 1
    assert known["window"] >= 200_000


def test_unknown_model_has_no_price():
    assert prices.look_up("smollm2") == {}


@pytest.mark.parametrize(
    ("name", "no_cheaper_than"),
    [
        ("gpt-4o-2024-05-13", 15),  # It costs more than gpt-4o.
        ("gpt-4o-2031-01-01", 15),
        ("claude-opus-latest", 75),
        ("gemini-flash-latest", 7.5),  # This is its price after an announced rise.
        ("deepseek-v4-pro", 3.96),  # This is its price at peak hours.
    ],
)
def test_price_in_doubt_is_the_higher_one(name, no_cheaper_than):
    assert Price(*prices.from_table(name)["price"]).output >= no_cheaper_than
