"""Evaluations for Inspect's mock model. None of them imports Proctor but `configured`."""

import asyncio
import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.agent import agent, sandbox_agent_bridge
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import bash, bash_session, python, text_editor
from inspect_ai.util import ComposeConfig, sandbox


def answer(messages, *_):
    """Makes the tool calls that the first message lists, and then repeats their results."""
    calls = json.loads(messages[0].text)
    results = [
        message.error.message if message.error else message.text for message in messages if message.role == "tool"
    ]
    if len(results) < len(calls):
        return ModelOutput.for_tool_call("mockllm/model", *calls[len(results)])
    return ModelOutput.from_content("mockllm/model", " | ".join(results) or "no tool")


def sample(target, *calls, **others):
    return Sample(json.dumps(calls), target=target, **others)


def evaluation(samples, sandbox="proctor", steps=None, **others):
    steps = steps or [use_tools(bash(timeout=60), python(), bash_session(), text_editor()), generate()]
    model = get_model("mockllm/model", custom_outputs=answer)
    return Task(samples, solver=steps, scorer=includes(), model=model, sandbox=sandbox, **others)


@task
def twenty(compose, dockerfile):
    own = (
        "bash",
        {"command": "ls /tmp/mine* ; touch /tmp/mine; cat given; ls /sys/class/net; grep -c : /proc/net/dev"},
    )
    samples = [sample(f"file {number}", own, files={"given": f"file {number}\n"}) for number in range(12)]
    fetch = ("bash", {"command": "curl -s vault/word"})
    for word in ("quince", "médlar", "sloe"):
        samples.append(sample(word, fetch, metadata={"word": word}, sandbox=("proctor", compose)))
    editor = [
        ("text_editor", {"command": "create", "path": "/tmp/a", "file_text": "one"}),
        ("text_editor", {"command": "str_replace", "path": "/tmp/a", "old_str": "one", "new_str": "two"}),
        ("bash", {"command": "echo $(cat /tmp/a)fold"}),
    ]
    typed = [("bash_session", {"action": "type_submit", "input": line}) for line in ("A=sixty", "echo $A-six")]
    services = {"box": {"image": "proctor:debian", "x-default": True, "network_mode": "none", "working_dir": "/mnt"}}
    services["box"]["volumes"] = ["./own:/mnt/own"]
    samples += [
        sample("42", ("python", {"code": "print(6 * 7)"})),
        sample("twofold", *editor),
        sample("sixty-six", *typed),
        sample("built", ("bash", {"command": "cat /made"}), sandbox=("proctor", dockerfile)),
        sample("Dockerfile", ("bash", {"command": "ls own"}), sandbox=("proctor", ComposeConfig(services=services))),
    ]
    return evaluation(samples)


AWAIT_PROXY = "until curl -so /dev/null localhost:13131; do sleep 0.1; done"  # Inspect does not wait for it.
CLIENT = """import json, urllib.request
body = json.dumps({"model": "inspect", "messages": [{"role": "user", "content": "[]"}]}).encode()
url = "http://localhost:13131/v1/chat/completions"
request = urllib.request.Request(url, body, {"content-type": "application/json"})
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


@agent
def bridged():
    async def execute(state):
        async with sandbox_agent_bridge(state) as bridge:
            done = await sandbox().exec(["sh", "-c", f'{AWAIT_PROXY} && python3 -c "$0"', CLIENT], timeout=300)
            assert done.stdout == "no tool\n", done
            return bridge.state

    return execute


@task
def bridge():
    return evaluation([sample("no tool")], steps=bridged())


@task
def configured(policy):
    from proctor.inspect import ProctorConfig

    calls = [("bash", {"command": "unshare -U true; echo went on"}), ("bash", {"command": "echo alive"})]
    return evaluation(
        [sample("alive", *calls)],
        ("proctor", ProctorConfig(source="image:proctor:debian", policy=policy, variables={"A": "b"})),
    )


@solver
def lingers():
    async def solve(state, _):
        await sandbox().exec(["sh", "-c", "setsid sleep 600 &"])
        Path("started").touch()
        while not Path("seen").exists():
            await asyncio.sleep(0.05)
        await sandbox().exec(["sleep", "600"])

    return solve


@solver
def ended():
    """For the sample after one that was cancelled."""

    async def solve(state, _):
        if state.sample_id == 2:
            Path("next").touch()
            await asyncio.sleep(600)
        return state

    return solve


@task
def endless(time_limit=None):
    return evaluation([sample("a"), sample("b")], steps=[ended(), lingers()], time_limit=time_limit)
