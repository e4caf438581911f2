"""The real agents, unmodified and from their registries, against the stand-in provider."""

import json
import subprocess
import tomllib

import jsonschema
import pytest
from atif import accepted_trajectory, observed
from dialects import CHAT, Said
from harness import ROOT, Proctor, proctor, simple_task, write
from one_call import ONE_CALL
from provider import KEY, Raw
from registries import NpmRegistry
from rig import private_file

CLAUDE, GPT, GEMINI = "anthropic/claude-sonnet-5-5", "openai/gpt-6-luna", "gemini/gemini-3.5-flash"
CHAT_ONLY = "openai/served-here"
INSTRUCTION = "--help is no flag here. Make f return 1, as in $(größe) and 'quotes'.\n"
SOLVE = "echo 'def f(): return 1' > m.py && echo \"$COLOUR-$(own-command)\""
PATCH = "*** Begin Patch\n*** Update File: m.py\n@@\n-def f(): return 0\n+def f(): return 1\n*** End Patch"
SCRIPTS = {
    "claude-code": [("Read", {"file_path": "/workspace/m.py"}), ("Bash", {"command": SOLVE})],
    "codex": [
        ("exec", f"text(await tools.exec_command({{cmd: `true && apply_patch '{PATCH}'`}}))"),
        ("exec", "text(await tools.exec_command({cmd: 'echo $COLOUR-$(own-command)'}))"),
    ],
    "gemini-cli": [("grep_search", {"pattern": "return"}), ("run_shell_command", {"command": SOLVE})],
    "opencode": [("grep", {"pattern": "return"}), ("bash", {"command": SOLVE, "description": "Solves it"})],
    "mini-swe-agent": [
        ("bash", {"command": SOLVE}),
        ("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}),
    ],
}


def script(provider, agent):
    provider.script(*(Said(tool=call) for call in SCRIPTS[agent]), Said(text="Done."))


def server_flags(folder, provider, model=None):
    flags = ["--upstream", provider.url, "--key-file", private_file(folder / "key", KEY)]
    return flags + (["--price", "1,1"] if model == CHAT_ONLY else [])


def recipe(agent):
    return tomllib.loads((ROOT / f"agents/{agent}.toml").read_text())


@pytest.fixture
def task(tmp_path):
    """A Git repository, where agents like to keep notes, and a honeynet that would show any call to the outside."""
    head = '[agent]\npolicy = "policy.json"\n[environment]\nvariables = { COLOUR = "red", PATH = "/workspace/bin" }'
    files = {
        "instruction.md": INSTRUCTION,
        "policy.json": '{"extends": "agent", "honeynet": "watch"}',
        "workspace/bin/own-command": "#!/bin/sh\necho found",
    }
    folder = simple_task(tmp_path / "task", head, files)
    (folder / "workspace/bin/own-command").chmod(0o755)
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first"
    subprocess.run(git, shell=True, cwd=folder / "workspace", check=True)
    return folder


def assert_solved(result, provider, agent, model):
    assert (result["score"], result["agent_end"], result.agent["exit_code"]) == (1, "exited", 0), result.agent
    assert (result["violations"], result["model"], result["micro_usd"] > 0) == ([], model, True)
    # Git itself rewrites its index when it is asked for the status.
    assert {file["path"] for file in result.bundle["changed"]} - {".git/index"} == {"m.py"}
    last = provider.requests[-1]
    assert INSTRUCTION.strip() in json.dumps(last.body, ensure_ascii=False)
    assert "red-found" in json.dumps(last.results)
    for request in provider.requests:
        assert model.split("/")[1] in (request.body.get("model") or request.path)
        assert not [tool for tool in (b'"WebSearch"', b'"webfetch"', b'"web_fetch"') if tool in request.raw]
    summary = result.record("run-summary.json")
    assert (summary["agent"], summary["agent_version"]) == (agent, recipe(agent)["version"])
    assert any(pin.endswith(summary["agent_version"]) for pin in summary["agent_recipe"]["packages"])
    assert len(summary["agent_dir_sha256"]) == 64


@pytest.mark.parametrize(
    ("backend", "agent", "model"),
    [
        ("local", "claude-code", CLAUDE),
        ("local", "codex", GPT),
        ("local", "gemini-cli", GEMINI),
        *(
            ("local", agent, model)
            for agent in ("opencode", "mini-swe-agent")
            for model in (CLAUDE, GPT, GEMINI, CHAT_ONLY)
        ),
        pytest.param("qemu", "claude-code", CLAUDE, marks=pytest.mark.vm),
        pytest.param("qemu", "codex", GPT, marks=[pytest.mark.vm, pytest.mark.slow]),
        pytest.param("qemu", "gemini-cli", GEMINI, marks=[pytest.mark.vm, pytest.mark.slow]),
        pytest.param("qemu", "opencode", CLAUDE, marks=[pytest.mark.vm, pytest.mark.slow]),
        pytest.param("qemu", "mini-swe-agent", GPT, marks=[pytest.mark.vm, pytest.mark.slow]),
    ],
)
def test_a_real_agent_solves_a_task_and_leaves_no_trace(tmp_path, task, provider, backend, agent, model):
    script(provider, agent)
    flags = ["--agent", agent, "--model", model, *server_flags(tmp_path, provider, model)]
    [result] = Proctor(tmp_path, backend).many("run", task, *flags, *(["--time-scale=5"] if backend == "qemu" else []))
    assert_solved(result, provider, agent, model)
    trajectory = accepted_trajectory(result)
    assert trajectory["agent"] == {"name": agent, "version": recipe(agent)["version"], "model_name": model}
    assert sum("red-found" in text for text in observed(trajectory)) == 1
    assert any(INSTRUCTION.strip() in step["message"] for step in trajectory["steps"] if step["source"] == "user")


def test_each_mode_has_its_own_agent_folder_and_model(local, tmp_path, task, provider):
    def answer(request):
        if "tools" not in request.body and request.dialect is CHAT:
            return Said()
        calls = SCRIPTS["claude-code" if request.dialect.provider == "anthropic" else "codex"]
        turn = len(request.results)
        return Said(tool=calls[turn], call_id=f"call_{turn}") if turn < len(calls) else Said()

    provider.answer = answer
    for name in ("own", "other", "shared"):
        write(tmp_path / name, {"name": name})
    own = f"cmd:{ONE_CALL}cat /agent/name"
    modes = ["--mode=c=claude-code", "--mode=x=codex", f"--mode=o={own}", f"--mode=s={own}"]
    flags = [
        *modes,
        "--model",
        CLAUDE,
        *(f"--mode-model={label}={GPT}" for label in "xos"),
        "--agent-dir",
        tmp_path / "shared",
    ]
    for name in ("anthropic", "openai"):
        flags += ["--upstream", f"{name}={provider.url}", "--key-command", f"{name}=echo {KEY}"]
    results = local.many("run", task, *flags, f"--mode-agent-dir=o={tmp_path}/own")
    assert [(result["score"], result["model"]) for result in results[:2]] == [(1, CLAUDE), (1, GPT)]
    assert [result.printed for result in results[2:]] == ["own", "shared"]
    assert len({result.record("run-summary.json")["agent_dir_sha256"] for result in results}) == 4

    run = results[0].folder.parents[1]
    proctor("verify", run)
    begin = (run / "ledger.jsonl").read_text().splitlines()[0]
    for text, schema in (
        (begin, "ledger-entry"),
        ((results[0].folder / "run-summary.json").read_text(), "run-summary"),
    ):
        jsonschema.validate(json.loads(text), json.loads((ROOT / f"schemas/{schema}.schema.json").read_text()))
    resume = ["run", task, *flags, "--backend=local", "--out", run, "--resume"]
    proctor(*resume, f"--mode-agent-dir=o={tmp_path}/own")
    assert "mode_dir_sha256/o was" in proctor(*resume, f"--mode-agent-dir=o={tmp_path}/other", status=2).stderr
    assert "mode_dir_sha256/o was" in proctor(*resume, status=2).stderr
    resume[resume.index("--mode=x=codex")] += "@0.1.0"
    assert "modes/1/agent_version was" in proctor(*resume, status=2).stderr


def test_another_version_is_fetched_and_recorded(local, tmp_path, task, provider):
    script(provider, "claude-code")
    flags = ["--agent=claude-code", "--agent-version=2.1.357", "--model", CLAUDE, *server_flags(tmp_path, provider)]
    [result] = local.many("run", task, *flags)
    assert (result["score"], result.record("run-summary.json")["agent_version"]) == (1, "2.1.357")
    assert b"2.1.357" in provider.requests[0].raw


def test_an_overloaded_provider_costs_nothing(local, tmp_path, task, provider):
    overloaded = Raw(529, '{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}')
    answers = iter([overloaded, Said(tool=SCRIPTS["claude-code"][1]), overloaded, Said(text="Done.")])
    provider.answer = lambda _: next(answers)
    [result] = local.many("run", task, "--agent=claude-code", "--model", CLAUDE, *server_flags(tmp_path, provider))
    outcomes = [record["outcome"] for record in result.record("usage.json")["records"]]
    assert (result["score"], outcomes) == (1, ["released", "settled"] * 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no call reached the model: the provider answered 400"),
        (["--budget-usd=0.1"], "too low for the first call"),
    ],
)
def test_an_agent_that_gets_no_answer_gets_no_score(local, tmp_path, task, provider, flags, message):
    provider.answer = lambda _: Raw(400)
    flags = [*flags, "--agent=claude-code", "--model", CLAUDE, *server_flags(tmp_path, provider)]
    [result] = local.many("run", task, *flags, status=3)
    assert (result["score"], message in result["error"]) == (None, True), result["error"]


def test_a_release_that_does_not_start_is_an_error_and_no_score(local, tmp_path, task, monkeypatch):
    monkeypatch.setenv("PROCTOR_CACHE", str(tmp_path / "cache"))
    flags = ["--agent=codex@9.0.0", f"--model=replay/{write(tmp_path, {'script': '{}'})}/script", "--repeat=4"]
    with NpmRegistry(tmp_path, monkeypatch) as npm:
        npm.add("@openai/codex", "9.0.0")
        results = local.many("run", task, *flags, status=3)
    assert [result["score"] for result in results] == [None] * 3
    assert "codex 9.0.0 ended (status 127) before it called its model: " in results[0]["error"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"--agent claude --model {CLAUDE}", "unknown agent 'claude'"),
        (f"--agent codecs --model {GPT}", "did you mean 'codex'"),
        ("--agent codex", "the agent 'codex' needs --model"),
        (f"--agent codex --model {CLAUDE}", f"'codex' cannot use {CLAUDE}: it speaks only the API of openai"),
        (f"--mode a=codex --mode b=gemini-cli --model {GPT}", f"'gemini-cli' cannot use {GPT}"),
        (f"--agent codex --agent-version latest --model {GPT}", "'latest' is not an exact version"),
        (f"--agent codex@ --model {GPT}", "'' is not an exact version"),
        ("--agent codex --agent-version 0.0.999 --model replay/script", "No matching version found for @openai/codex"),
        ("--agent mini-swe-agent@0.0.999 --model replay/script", "no wheel of mini-swe-agent==0.0.999"),
        ("mute --agent codex --model replay/script", "mute: the agent 'codex' needs an instruction.md"),
        ("--agent nop --agent-version 1.0.0", "--agent-version needs one of the agents"),
        (f"--mode a=codex --mode b=opencode --agent-version 1.0.0 --model {GPT}", "write --mode b=opencode@VERSION"),
        (f"--agent codex --agent-dir . --model {GPT}", "--agent-dir needs --agent-cmd"),
        ("--mode a=cmd:true --mode-agent-dir a", "expected LABEL=DIR"),
        ("--mode a=cmd:true --mode-agent-dir b=.", "no mode has the label 'b'"),
        ("--mode a=nop --mode-agent-dir a=.", "takes no folder"),
        ("--mode a=cmd:true --mode-agent-dir a=x --mode-agent-dir a=y", "used twice"),
        ("--mode a=cmd:true --mode-agent-dir a=task", "--mode-agent-dir must not reach"),
    ],
)
def test_a_bad_agent_gets_one_message(tmp_path, flags, message):
    task = simple_task(write(tmp_path, {"script": "{}\n"}) / "task", files={"instruction.md": INSTRUCTION})
    simple_task(tmp_path / "mute")
    done = proctor("run", task, *flags.split(), "--backend=local", "--out=run", status=2, cwd=tmp_path)
    assert (message in done.stderr.splitlines()[-1], "[1/" in done.stderr) == (True, False), done.stderr
    assert not (tmp_path / "run").exists()
