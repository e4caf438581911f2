import json

from harness import jsonl, proctor, write

SOLVE = "echo 'def f(): return 1' > m.py"


def run(tasks, out, *flags, status=0):
    return proctor("run", tasks, "--backend", "local", "--out", out, *flags, status=status)


def replay(folder, *commands, text="Working."):
    turns = [{"text": text, "tool_calls": [{"name": "bash", "arguments": {"command": line}}]} for line in commands]
    return ["--model", f"replay/{write(folder, {'turns.jsonl': jsonl(*turns, {'text': 'Done.'})})}/turns.jsonl"]


def verify(folder, *flags, status=0):
    return json.loads(proctor("verify", folder, "--json", *flags, status=status).stdout)


def problems(folder, *flags):
    return {item["place"]: item["cause"] for item in verify(folder, *flags, status=1)["problems"]}


def entries(folder):
    return [json.loads(line) for line in (folder / "ledger.jsonl").read_text().splitlines()]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
