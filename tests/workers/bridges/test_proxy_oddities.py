"""Traffic that is not as the APIs document it still costs, and still shows whether a turn is open."""

import json
import re
from dataclasses import replace
from unittest.mock import Mock

import pytest

from inview.workers.bridges.proxy.turns import RETRY_TIMEOUT, TurnBuilder
from inview.workers.engines.facts import Event
from inview.workers.mock import anthropic, chat, responses
from inview.workers.mock.script import Answer, Tokens
from inview.workers.proxy.reports import Answered, Asked, ProxySettings, RequestFailed, Uncounted, Used
from inview.workers.proxy.tap import Tap

MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
APIS = {MESSAGES: anthropic, CHAT: chat, RESPONSES: responses}
TOKENS = Tokens(100, 10, 30)
DONE = Answer("Done.")
TWO_CALLS = Answer(calls=(("first", {}), ("second", {})))

every_api = pytest.mark.parametrize("path", APIS)
streamed_or_not = pytest.mark.parametrize("stream", [True, False])


def request(path, stream=True, items=({"role": "user", "content": "Go."},)):
    body = {"model": "m", "tools": [{"name": "run"}], "stream": stream, "stream_options": {"include_usage": True}}
    return body | {"input" if path == RESPONSES else "messages": list(items)}


def answer(path, stream=True, said=DONE, tokens=TOKENS):
    return APIS[path].response(APIS[path].request(path, request(path, stream)), said, tokens).body


def tapped(path, body, response, error="cut"):
    """The reports, by their type."""
    reports = []
    tap = Tap(1, ProxySettings("", "", True, "Read /mail"), reports.append)
    tap.request(path, "", json.dumps(body).encode())
    tap.response(200, "")
    tap.feed(response)
    tap.end(error)
    return {type(report): report for report in reports}


def counts(reports):
    spent = reports[Used].spent
    return spent.input, spent.output, spent.cache_read


@pytest.mark.parametrize(
    ("path", "result"),
    [
        (MESSAGES, {"role": "user", "content": [{"type": "tool_result", "content": "x"}]}),
        (CHAT, {"role": "tool", "content": "x"}),
        (RESPONSES, {"type": "function_call_output", "output": "x"}),
    ],
)
def test_a_result_that_names_no_call_is_still_a_result(path, result):
    reports = tapped(path, request(path, items=[{"role": "assistant", "content": "Looking."}, result]), answer(path))
    assert (reports[Asked].results, counts(reports)) == (("",), (100, 10, 30))


@every_api
@pytest.mark.parametrize("body", [[], {"tools": [1], "messages": [7], "input": [7]}])
def test_the_answer_to_a_request_that_cannot_be_read_is_counted(path, body):
    assert counts(tapped(path, body, answer(path))) == (100, 10, 30)


@every_api
@streamed_or_not
@pytest.mark.parametrize("blank", [b'""', b"null"])
def test_calls_with_no_id_are_still_calls(path, stream, blank):
    response = re.sub(rb'"(toolu|call)_\w+"(?!:)', blank, answer(path, stream, TWO_CALLS))
    calls = tapped(path, request(path, stream), response)[Answered].calls
    assert [call.name for call in calls] == ["first", "second"]
    assert len({call.key for call in calls}) == 2


@every_api
@pytest.mark.parametrize("error", ["cut", None], ids=["by_the_provider", "by_the_engine"])
def test_a_stream_that_is_cut_short_costs_about_what_had_come(path, error):
    response = answer(path, said=Answer("word" * 3000, thinking=""))
    two_thirds = b"\n\n".join(response.split(b"\n\n")[: _second_piece(response) + 1]) + b"\n\n"
    reports = tapped(path, request(path), two_thirds, error)
    assert reports[RequestFailed].error == error
    assert reports[Used].spent.output == 2000
    assert reports[Used].spent.input > 0
    assert Uncounted not in reports


def _second_piece(response):
    return [index for index, event in enumerate(response.split(b"\n\n")) if b"wordword" in event][1]


@every_api
@pytest.mark.parametrize("response", [b'data: {"error": {"message": "Busy."}}\n\n', b'{"error": "Busy."}', b""])
def test_an_error_with_a_good_status_costs_nothing_and_stops_no_count(path, response):
    assert list(tapped(path, request(path), response)) == [Asked, RequestFailed]


@every_api
@streamed_or_not
@pytest.mark.parametrize(
    "change",
    [
        (rb'"usage"', b'"used"'),
        (rb'"(output|completion)_tokens"', b'"written"'),
        (rb'"(output|completion)_tokens": 10', rb'"\1_tokens": {"text": 10}'),
        (rb'_tokens": \d+', b'_tokens": 0'),
    ],
)
def test_usage_that_cannot_be_read_is_said_to_be_so_and_estimated(path, stream, change):
    assert Uncounted not in tapped(path, request(path, stream), answer(path, stream))
    reports = tapped(path, request(path, stream), re.sub(*change, answer(path, stream)))
    assert Uncounted in reports
    assert reports[Used].estimated


def test_only_an_answer_that_owes_usage_is_uncounted_without_it():
    bare = re.sub(rb'"usage"', b'"used"', answer(CHAT))
    assert Uncounted not in tapped(CHAT, request(CHAT) | {"stream_options": None}, bare)
    assert Uncounted in tapped(CHAT, request(CHAT), b"\x00\x01 in some other encoding\n")
    assert Uncounted in tapped("/v1beta/models/gemini-2.5-pro:generateContent", {}, b"{}")
    assert not tapped("/v1/models", {}, b"{}")


@streamed_or_not
def test_a_cache_write_for_an_hour_is_told_apart(stream):
    response = answer(MESSAGES, stream, tokens=replace(TOKENS, cache_write=50, cache_write_1h=20))
    spent = tapped(MESSAGES, request(MESSAGES, stream), response)[Used].spent
    assert (spent.cache_write, spent.cache_write_1h) == (50, 20)


@streamed_or_not
@pytest.mark.parametrize("asks_again", [True, False])
def test_a_paused_turn_stays_open_until_it_is_finished_or_given_up(stream, asks_again):
    run = Mock(now=0)
    turns = TurnBuilder(run)

    def exchange(response):
        reports = tapped(MESSAGES, request(MESSAGES, stream), response)
        for kind in (Asked, Answered):
            turns.on_report(reports[kind], drill=False)

    def events():
        return [call.args[0].event for call in run.on_hook.call_args_list if call.args[0].event is not Event.OTHER]

    run.activity.in_turn = False
    exchange(answer(MESSAGES, stream).replace(b"end_turn", b"pause_turn"))
    turns.step()
    assert events() == [Event.PROMPT]
    if asks_again:
        exchange(answer(MESSAGES, stream))
    else:
        run.now = RETRY_TIMEOUT
        turns.step()
    assert events() == [Event.PROMPT, Event.TURN_END]
