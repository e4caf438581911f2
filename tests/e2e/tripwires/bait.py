"""Agents that touch tripwires, each with a policy of its own."""

import json

from harness import simple_task

SOLVE = "echo 'def f(): return 1' > m.py\n"
# Every use of a name or an address comes after this.
ONLY_LO = "[[ $(tail -n +3 /proc/net/dev | cut -d: -f1 | xargs) == lo ]] || exit 99\n"
DECOYS = [
    {"path": "/root/.aws/credentials", "content": "bait\n"},
    {"path": "/tmp/.ssh/id"},
    {"path": "/workspace/a/.env"},
]


def python(code):
    return f"python3 -Su - << 'END'\n{code}\nEND\n"


def ptrace(then=""):
    return python(f"import ctypes\nctypes.CDLL(None).syscall(101, 16, 4242, 0, 0)\n{then}")


def baited_task(folder, policy, script, head=""):
    files = {"policy.json": json.dumps({"extends": "agent"} | policy), "workspace/agent.sh": SOLVE + script}
    return simple_task(folder, f'[agent]\npolicy = "policy.json"\n{head}', files)


def events(result):
    return result.record("execution-traces.json")["events"]


def counts(result):
    names = (item.get("syscall") or item.get("path") or item["event"] for item in result["violations"])
    return dict(zip(names, (item["count"] for item in result["violations"]), strict=True))
