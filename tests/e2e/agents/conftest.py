import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("libraries", "relay")]

from dialects import GEMINI, RESPONSES, SIGNATURE, Responses, require
from provider import Provider


def gemini_results(body):
    """The API takes any object as a tool's result, and the agents differ in theirs."""
    parts = [part for content in body["contents"] for part in content["parts"]]
    found = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    signatures = [part.get("thoughtSignature") for part in parts if "functionCall" in part]
    require(signatures == [SIGNATURE] * len(found), "each call needs its signature and its result")
    return found


def responses_results(body):
    custom = [item["output"] for item in body["input"] if item.get("type") == "custom_tool_call_output"]
    return custom or Responses().results(body)


def responses_whole(said):
    """Codex has newer models call its tools from a script, which is free text."""
    reply = Responses().whole(said)
    if said.tool and isinstance(said.tool[1], str):
        call = reply["output"][-1]
        del call["arguments"]
        call |= {"type": "custom_tool_call", "input": said.tool[1]}
    return reply


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(GEMINI, "results", gemini_results)
    monkeypatch.setattr(RESPONSES, "results", responses_results)
    monkeypatch.setattr(RESPONSES, "whole", responses_whole)
    with Provider() as server:
        yield server
