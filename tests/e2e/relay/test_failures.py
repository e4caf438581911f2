"""What the relay records and charges when a call fails, and what it tells the caller."""

import json

import faults
import pytest
from dialects import CHAT, DIALECTS, GEMINI, MESSAGES, Said, named
from faults import EMPTY_ACCOUNTS, error, stream_of
from provider import Provider, Raw
from rig import Relay, model_flags

streaming = pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Makes one call in a new trial, and returns the reply and the record."""

    def call(answer, dialect=CHAT, stream=False, text="Hi"):
        provider.answer = answer
        trial = relays[dialect].trial()
        reply = trial.call(dialect, dialect.request(text, cap=100), stream)
        [record] = trial.close()["records"]
        return reply, record

    with Provider() as provider:
        folders = {dialect: tmp_path_factory.mktemp("relay") for dialect in DIALECTS}
        relays = {key: Relay(folder, *model_flags(folder, provider, key)) for key, folder in folders.items()}
        yield call
    for relay in relays.values():
        relay.kill()


@streaming
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("error_in_200", "Overloaded"), ("html", "no JSON: <html>Sign in"), ("no_answer", "200 with no")],
)
def test_a_200_without_an_answer_becomes_a_502_that_clients_try_again(call, dialect, stream, fault, cause):
    reply, record = call(getattr(faults, fault), dialect, stream)
    assert (reply.status, reply.headers["x-should-retry"], cause in reply.error["message"]) == (502, "true", True)
    assert (record["status"], record["error_status"] >= 500, cause in record["error"]) == (200, True, True)


def test_a_stream_that_ends_before_the_model_stops_breaks_for_the_caller_too(call, dialect):
    reply, record = call(faults.ends_early, dialect, stream=True)
    assert (reply.status, "Hello" in reply.text, record["error_status"], record["outcome"]) == (0, True, 502, "kept")


def test_an_error_after_output_keeps_the_reservation(call, dialect):
    reply, record = call(faults.error_after_output, dialect, stream=True)
    assert ("Overloaded" in reply.text, "Overloaded" in record["error"], record["outcome"]) == (True, True, "kept")


@streaming
def test_a_context_overflow_is_the_requests_fault_in_any_form(call, dialect, stream):
    assert call(faults.overflow, dialect, stream)[1]["error_status"] == 400


@pytest.mark.parametrize("answer", EMPTY_ACCOUNTS.values(), ids=EMPTY_ACCOUNTS)
def test_an_empty_account_is_unusable_costs_nothing_and_is_not_tried_again(call, answer):
    reply, record = call(answer)
    assert (reply.headers["x-should-retry"], record["unusable"], record["outcome"]) == ("false", True, "released")


def test_a_rate_limit_that_speaks_of_billing_is_no_empty_account(call):
    words = "You exceeded your current quota, please check your plan and billing details."
    reply, record = call(error(429, words, status="RESOURCE_EXHAUSTED"), GEMINI)
    assert ("x-should-retry" in reply.headers, "unusable" in record) == (False, False)


def test_words_that_a_provider_quotes_from_the_request_do_not_empty_its_account(call):
    words = "Your credit balance is too low"
    quoting = error(400, f"Invalid value: '{words}'")
    assert ["unusable" in call(quoting, text=text)[1] for text in (words, "Hi")] == [False, True]
    assert call(error(400, words), text=words)[1]["unusable"]


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        (500, named("error", error=named("api_error")), "released"),
        (500, {"error": {"status": "INTERNAL"}}, "released"),
        (503, {"error": {"status": "UNAVAILABLE"}}, "released"),
        (503, {"error": named("server_error")}, "released"),
        (200, {"error": {"code": 429}}, "released"),
        (307, {}, "released"),
        (500, {"error": named("server_error")}, "kept"),
        (504, {"error": {"status": "DEADLINE_EXCEEDED"}}, "kept"),
        (200, {"error": {"code": 502}}, "kept"),
        (200, {"error": {"code": 429}, "choices": [{"message": {"content": "Hel"}}]}, "kept"),
        (200, {"error": {"code": 502}, "usage": {"prompt_tokens": 8, "completion_tokens": 1}}, "settled"),
    ],
)
def test_a_failed_call_costs_what_is_known_and_else_its_worst_case(call, status, body, outcome):
    _, record = call(lambda _: Raw(status, json.dumps(body)))
    cost = {"released": 0, "settled": 20, "kept": record["reserved"]["micro_usd"]}[outcome]
    assert (record["outcome"], record["charged"]["micro_usd"], "error" in record) == (outcome, cost, True)


def test_an_overload_before_anthropics_first_block_costs_the_reported_input(call):
    start = named("message_start", message={"usage": {"input_tokens": 8, "output_tokens": 1}})
    _, record = call(lambda _: stream_of([start, faults.overload(MESSAGES)]), MESSAGES, stream=True)
    assert (record["error_status"], record["charged"]["micro_usd"]) == (529, 20)


@streaming
def test_a_model_that_stops_without_a_word_is_passed_on_and_noted(call, dialect, stream):
    reply, record = call(lambda _: Said(text=""), dialect, stream)
    assert (reply.status, record["empty"], record["outcome"], "error" in record) == (200, True, "settled", False)


@streaming
def test_a_lone_surrogate_in_a_reply_is_no_failure_and_is_charged_as_reported(call, dialect, stream):
    _, record = call(lambda _: Said(text="a\ud83d"), dialect, stream)
    assert (record["outcome"], record["transcript"]["reply"]["text"]) == ("settled", "a\ufffd")
