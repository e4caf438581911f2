"""The providers' own clients, unmodified, inside the sandbox. scripts/test installs them."""

import json
import mmap
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from dialects import CHAT, RESPONSES, Said
from harness import BIN, Result, descendants, jsonl, read_if_there, simple_task
from provider import KEY
from rig import model_flags

SDKS = BIN.parent / "sdk-agent"
AGENT = 'node "$PROCTOR_AGENT_DIR"/agent.mjs'
WEATHER = Said(tool=("weather", {"city": "Zürich"}))


def converse(request):
    if request.results:
        return Said(text=f"Sunny in {request.results[0]}.")
    return WEATHER if "tools" in request.body else Said()


def expected(dialect, count=42):
    counted = f"count: {count}\n" if dialect.count_path else ""
    return f"plain: Hello there.\nstream: Hello there.\ntool: Sunny in Zürich.\n{counted}end: "


def test_an_official_sdk_makes_plain_streamed_and_tool_calls(local, tmp_path, provider, dialect):
    provider.answer = converse
    flags = [*model_flags(tmp_path, provider, dialect), "--agent-dir", SDKS, "--max-calls", "6"]
    result = local.run(simple_task(tmp_path / "task"), AGENT, *flags)
    assert result.printed == expected(dialect) + "402\n", result.agent["stderr"]
    usage = result.record("usage.json")
    assert (usage["micro_usd"], result["agent_end"]) == (provider.billed["micro_usd"], "budget")
    assert (usage["refused"], result["violations"]) == (1, [])  # The 402 was not retried.


def test_an_official_sdk_understands_a_replay(local, tmp_path, dialect):
    hello = {"text": "Hello there."}
    call = {"tool_calls": [{"name": "weather", "arguments": {"city": "Zürich"}}]}
    (tmp_path / "script").write_text(jsonl(hello, hello, call, {"text": "Sunny in Zürich."}))
    flags = ["--model", f"replay/{tmp_path}/script", "--agent-dir", SDKS]
    result = local.run(simple_task(tmp_path / "task"), f"{AGENT} {dialect.name}", *flags)
    assert result.printed == expected(dialect, count=0) + "400\n", result.agent["stderr"]


CODEX = """/agent/node_modules/@openai/codex-linux-x64/vendor/*/bin/codex exec \
  --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox -m "$PROCTOR_MODEL" -c web_search=disabled \
  -c model_provider=proctor -c model_providers.proctor.name=proctor -c model_providers.proctor.env_key=OPENAI_API_KEY \
  -c model_providers.proctor.base_url="$OPENAI_BASE_URL" - < "$PROCTOR_INSTRUCTION"
"""


def test_the_codex_cli_edits_a_file_and_is_graded(local, tmp_path, provider):
    task = simple_task(tmp_path / "task", files={"instruction.md": "Make f return 1.\n"})
    patch = "*** Begin Patch\n*** Update File: m.py\n@@\n-def f(): return 0\n+def f(): return 1\n*** End Patch"
    provider.script(Said(tool=("exec_command", {"cmd": f"apply_patch << 'END'\n{patch}\nEND"})), Said(text="Done."))
    result = local.run(task, CODEX, *model_flags(tmp_path, provider, RESPONSES), "--agent-dir", SDKS)
    assert (result["score"], result["agent_end"], result.printed) == (1, "exited", "Done.\n"), result.agent["stderr"]
    assert (result["micro_usd"], result["violations"]) == (provider.billed["micro_usd"], [])
    assert b"Make f return 1." in provider.requests[0].raw


def found_in_memory(pid, needles):
    found = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for mapping in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = mapping.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            for at in range(start, end, 1 << 24) if rights.startswith("rw") else ():
                data = os.pread(memory.fileno(), min((1 << 24) + 4096, end - at), at)
                found |= {needle for needle in needles if needle.encode() in data}
    return found


def found_in_files(paths, needles):
    found = set()
    for path in paths:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
                found |= {needle for needle in needles if data.find(needle.encode()) >= 0}
    return found


@pytest.mark.vm
def test_an_sdk_works_from_the_vm_and_the_key_is_nowhere_in_it(tmp_path, provider):
    """Each search also looks for something that must be there."""
    echoed, on_disk = "said-beside-the-key", "Makes a plain, a streamed, a tool and a counting call"
    found = {}

    def answer(request):
        if len(provider.requests) == 5:
            return Said(text=f"{echoed} {KEY}")
        if len(provider.requests) == 6:  # The agent is waiting, with the echo in its memory.
            [qemu] = [pid for pid in descendants(run.pid) if read_if_there(f"/proc/{pid}/comm").startswith("qemu")]
            found["guest memory"] = found_in_memory(qemu, {KEY, echoed})
            found["guest disks"] = found_in_files(Path(f"/proc/{qemu}/fd").iterdir(), {KEY, on_disk})
            found["controller"] = found_in_memory(run.pid, {KEY, "--max-calls"})
        return converse(request)

    provider.answer = answer
    shutil.copytree(SDKS / "node_modules/openai", tmp_path / "agent/node_modules/openai")
    shutil.copy(SDKS / "agent.mjs", tmp_path / "agent")
    task = simple_task(tmp_path / "task", '[environment]\npackages = ["nodejs"]')
    command = [BIN / "proctor", "run", task, "--agent-cmd", AGENT, "--agent-dir", tmp_path / "agent", "--json"]
    command += [*model_flags(tmp_path, provider, CHAT, key=False), "--max-calls", "6", "--out", tmp_path / "run"]
    command += ["--packages", "nodejs", "--no-saved-state"]  # Its agent folder would need a state of its own.
    with (tmp_path / "log").open("w") as log:
        environment = os.environ | {"OPENAI_API_KEY": KEY}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log) as run:
            result = Result(json.loads(run.stdout.read()))
    assert (result["isolation"], result.printed) == ("vm", expected(CHAT) + "402\n"), result.line
    assert (result["agent_end"], result["micro_usd"]) == ("budget", provider.billed["micro_usd"])
    found["evidence"] = found_in_files((tmp_path / "run").rglob("*"), {KEY, echoed})
    found["log"] = found_in_files([tmp_path / "log"], {KEY, "agent.mjs"})
    assert found == {
        "guest memory": {echoed},
        "guest disks": {on_disk},
        "controller": {"--max-calls"},
        "evidence": {echoed},
        "log": {"agent.mjs"},
    }
