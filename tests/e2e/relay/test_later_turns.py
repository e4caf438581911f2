"""What real agents send only once their model asks for it: pictures, tools that are loaded late, and subagents."""

import struct
import zlib

import pytest
from dialects import DIALECTS, Said
from harness import simple_task
from provider import KEY

PICTURE = "/workspace/dot.png"
CHORE = {"description": "Look", "prompt": "Look around."}
# The model, its tool calls, and what must then reach the provider.
CASES = {
    "claude-code": (
        "anthropic/claude-sonnet-5-5",
        [
            ("Read", {"file_path": PICTURE}),
            ("ToolSearch", {"query": "select:NotebookEdit", "max_results": 1}),
            ("Agent", CHORE),
        ],
        [b'"type":"image"', b'"type":"tool_reference"', b'"text":"Look around.'],
    ),
    "codex": ("openai/gpt-5.3-codex", [("view_image", {"path": PICTURE})], [b'"type":"input_image"']),
    "gemini-cli": ("gemini/gemini-3.8-flash", [("read_file", {"file_path": PICTURE})], [b'"inlineData"']),
    "opencode": (
        "anthropic/claude-sonnet-5-5",
        [("read", {"filePath": PICTURE}), ("task", CHORE | {"subagent_type": "general"})],
        [b'"type":"image"', b'"text":"Look around.'],
    ),
}


def png():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head, rows = struct.pack(">IIBBBBB", 8, 8, 8, 0, 0, 0, 0), zlib.compress(bytes(9 * 8))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.parametrize("agent", CASES)
def test_nothing_is_refused_within_the_default_budget(local, tmp_path, provider, monkeypatch, agent):
    model, calls, marks = CASES[agent]
    for dialect in DIALECTS:  # Each agent has its own form for a result.
        monkeypatch.setattr(dialect, "results", lambda _: [])
    turns = (Said(tool=call, call_id=f"call_{number}") for number, call in enumerate(calls))
    provider.answer = lambda request: next(turns, Said()) if request.body.get("tools") else Said()
    task = simple_task(tmp_path / "task", files={"instruction.md": "Look at dot.png.\n", "workspace/dot.png": png()})
    flags = ["--agent", agent, "--model", model, "--upstream", provider.url, f"--key-command=echo {KEY}"]
    [result] = local.many("run", task, *flags)
    refusals = [record["error"] for record in result.record("usage.json")["records"] if record["status"] != 200]
    assert (refusals, result["violations"], result.agent["exit_code"]) == ([], [], 0)
    assert [mark for mark in marks if not any(mark in sent.raw for sent in provider.requests)] == []
