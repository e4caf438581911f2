"""Several models in one run, which model answered and what it thought, and the price table."""

import datetime
import html
import json
import os
import shutil
import tomllib

import pytest
from dialects import CHAT, GEMINI, MESSAGES, Said
from harness import BIN, ROOT, jsonl, proctor, simple_task, write
from one_call import ONE_CALL
from provider import KEY, Provider, Raw
from rig import Relay, Trial, model_flags, private_file
from test_agents import SOLVE, python

OTHER_KEY = "sk-other-" + "93b1e5a7" * 4
TWO_SHELLS = ["--mode=a=shell", "--mode=b=shell"]
streaming = pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])


@pytest.fixture
def task(tmp_path):
    return simple_task(tmp_path / "task")


@pytest.fixture
def other():
    with Provider() as server:
        server.key = OTHER_KEY
        yield server


def run(task, *flags, status=0, **options):
    command = ["run", task, "--backend=local", "--json", "--out", task.parent / "run", *flags]
    done = proctor(*command, status=status, cwd=task.parent, **options)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def record(task, mode, name):
    return json.loads((task.parent / "run/task/1" / mode / name).read_text())


def call_model(trial, dialect, name):
    if dialect is GEMINI:
        return trial.post(
            dialect.path.replace("/m:", f"/{name}:"), dialect.request(cap=100) | {"model": f"models/{name}"}
        )
    return trial.post(dialect.path, dialect.request(cap=100) | {"model": name})


def model_of(sent):
    return sent.body["model"].removeprefix("models/")


def test_a_side_model_has_its_own_price_and_the_trials_budget(start_relay, provider, dialect):
    side = f"{dialect.provider}/small"
    provider.answer = lambda _: Said(input=100, output=100)
    trial = start_relay(dialect, "--side-model", side, "--price", f"{side}=0.5,1").trial(micro_usd=3000)
    assert [call_model(trial, dialect, name).status for name in ("m", "small", "large")] == [200, 200, 400]
    while call_model(trial, dialect, "small").status == 200:
        pass
    assert call_model(trial, dialect, "m").status == 402
    bill = trial.close()
    charges = [(item["model"], item["charged"]["micro_usd"]) for item in bill["records"][:2]]
    assert charges == [(f"{dialect.provider}/m", 1125), (side, 150)]
    assert 2500 < bill["used"]["micro_usd"] == 1125 + sum(50 + sent.cap for sent in provider.requests[1:]) <= 3000
    assert [model_of(sent) for sent in provider.requests[:2]] == ["m", "small"]
    assert ("/small:" in provider.requests[1].path) == (dialect is GEMINI)


def test_another_model_is_mapped_to_the_trials_only_for_a_trial_that_asked(start_relay, provider, dialect):
    relay = start_relay(dialect)
    assert call_model(relay.trial(), dialect, "chores").error["type"] == "model"
    trial = relay.trial(terms={"map_models": True})
    assert call_model(trial, dialect, "chores").status == 200
    [sent], [item] = provider.requests, trial.close()["records"]
    assert (sent.path, b"chores" in sent.raw) == (dialect.path, False)
    assert (item["mapped_from"], item["model"]) == ("chores", f"{dialect.provider}/m")
    assert item["charged"] == provider.billed


@pytest.mark.parametrize(("flags", "status"), [([], 400), (["--map-models"], 200)])
def test_an_agent_of_your_own_has_its_models_mapped_on_request(local, task, tmp_path, provider, flags, status):
    result = local.run(task, ONE_CALL + python("print(call(model='chores'))"), *model_flags(tmp_path, provider), *flags)
    assert (result.printed, len(result["violations"])) == (f"{status}\n", status == 400)
    calls = result.record("execution-traces.json")["model_calls"]
    assert [call["mapped_from"] for call in calls[1:]] == ["chores"] * (status == 200)


def test_a_trial_that_only_its_side_model_answered_is_an_error(local, task, tmp_path, provider):
    provider.answer = lambda request: Said() if request.body["model"] == "small" else Raw(404)
    flags = [*model_flags(tmp_path, provider), "--side-model=openai/small", "--price=1,1"]
    result = local.run(task, python("print(call(), call(model='small'))"), *flags, status=3)
    assert (result.printed, result["error"][:25]) == ("404 200\n", "no call reached the model")
    assert list(result.record("usage.json")["side_models"]) == ["openai/small"]


def test_a_chore_between_two_turns_does_not_repeat_the_conversation(start_relay):
    trial = start_relay().trial()
    first = CHAT.request("The task.")
    second = first | {"messages": [*first["messages"], {"role": "user", "content": "More."}]}
    assert {trial.call(CHAT, body).status for body in (first, CHAT.request("A title, please."), second)} == {200}
    records = trial.close()["records"]
    last = records[2]["transcript"]
    assert (last["repeats"]["call"], last["request"]["messages"]) == (records[0]["call"], second["messages"][1:])


def test_a_trial_has_only_its_own_model_also_after_a_restart(start_relay, provider):
    relay = start_relay(CHAT, "--model=openai/n", "--price=openai/n=1,1")
    trials = [relay.trial(), relay.trial(terms={"model": "openai/n"})]
    assert "does not serve openai/o" in Trial(relay).open(terms={"model": "openai/o"}).error["message"]
    relay.kill()
    relay.start()
    assert [call_model(trial, CHAT, name).status for trial in trials for name in "mn"] == [200, 400, 400, 200]


def test_two_providers_each_get_only_their_own_key(task, tmp_path, provider, other):
    provider.script(SOLVE, Said(input=100))
    flags = [
        *TWO_SHELLS,
        "--model=openai/x",
        "--mode-model=b=anthropic/y",
        "--price=openai/x=1,2",
        "--price=anthropic=3,4",
    ]
    flags += [f"--upstream=openai={provider.url}", f"--upstream=anthropic={other.url}"]
    flags += [f"--key-file=anthropic={private_file(tmp_path / 'key', OTHER_KEY)}"]
    results, said = run(task, *flags, env={"OPENAI_API_KEY": KEY, "XDG_CONFIG_HOME": tmp_path, "HOME": tmp_path})
    assert [(line["model"], line["score"]) for line in results] == [("openai/x", 1), ("anthropic/y", 0)]
    for mode, server, name, (rate_in, rate_out) in (("a", provider, "x", (1, 2)), ("b", other, "y", (3, 4))):
        assert {model_of(sent) for sent in server.requests} == {name}
        usage = record(task, mode, "usage.json")
        assert (usage["model"][-1], usage["upstream"].startswith(server.url)) == (name, True)
        assert usage["micro_usd"] == server.billed["input_tokens"] * rate_in + server.billed["output_tokens"] * rate_out
    assert (OTHER_KEY in str(provider.requests), KEY in str(other.requests)) == (False, False)
    assert f"for anthropic/y, {other.url} gets the key from {tmp_path}/key" in said
    proctor("verify", tmp_path / "run", env={"XDG_CONFIG_HOME": tmp_path})


def test_a_server_for_one_model_gets_only_a_key_that_is_for_that_model(start_relay, other):
    flags = ["--model=openai/n", "--price=openai/n=0,0", f"--upstream=openai/n={other.url}"]
    for more, status in (([], 401), ([f"--key-command=openai/n=echo {OTHER_KEY}"], 200)):
        relay = start_relay(CHAT, *flags, *more, env={"OPENAI_API_KEY": KEY})
        assert call_model(relay.trial(terms={"model": "openai/n"}), CHAT, "n").status == status
        assert relay.trial().call().status == 200
    assert (len(other.requests), KEY in str(other.requests)) == (2, False)


def test_a_key_that_no_model_would_get_is_refused(task, tmp_path, provider):
    flags = ["--agent=shell", "--model=openai/n", "--price=0,0", f"--upstream=openai/n={provider.url}"]
    assert "--key-file openai/n=FILE" in run(task, *flags, "--key-file", private_file(tmp_path / "k", KEY), status=2)[1]


@pytest.mark.parametrize("scope", ["openai=", "openai/m="])
def test_a_key_file_for_one_provider_or_model_is_kept_from_the_agent(task, tmp_path, provider, scope):
    folder, key = write(tmp_path / "agent", {"file": ""}), private_file(tmp_path / "key", KEY)
    flags = ["--agent-cmd", ONE_CALL, "--agent-dir", folder, *model_flags(tmp_path, provider, key=False)]
    os.link(key, folder / "innocent")
    assert "must not reach" in run(task, *flags, f"--key-file={scope}{key}", status=2)[1]
    (folder / "innocent").unlink()
    run(task, *flags, f"--key-file={scope}{key}")


def test_a_credential_must_name_its_provider_if_there_are_two(task, tmp_path, provider, other):
    flags = [
        *TWO_SHELLS,
        "--model=openai/x",
        "--mode-model=b=anthropic/y",
        "--price=openai=0,0",
        "--price=anthropic=0,0",
    ]
    flags += [f"--upstream=openai={provider.url}", f"--upstream=anthropic={other.url}"]
    environment = {"CREDENTIALS_DIRECTORY": tmp_path, "HOME": tmp_path}
    private_file(tmp_path / "proctor-key", KEY)
    assert "proctor-key-openai" in run(task, *flags, status=2, env=environment)[1]
    (tmp_path / "proctor-key").rename(tmp_path / "proctor-key-openai")
    private_file(tmp_path / "proctor-key-anthropic", OTHER_KEY)
    assert [line["status"] for line in run(task, *flags, env=environment)[0]] == ["graded"] * 2


def test_two_models_on_one_server_share_one_hard_budget_and_one_key_command(task, tmp_path, provider):
    provider.script(*[Said(tool=("bash", {"command": ":"}), output=10**6)] * 50)
    flags = [
        *TWO_SHELLS,
        "--mode-model=a=openai/x",
        "--mode-model=b=openai/y",
        "--price=1.25,10",
        "--upstream",
        provider.url,
    ]
    flags += [
        f"--key-command=ONCE=1; echo >> {tmp_path}/asked; echo {KEY}",
        "--budget-usd=0.3",
        "--trial-budget-usd=0.2",
    ]
    (first, second), _ = run(task, *flags, status=3)
    assert (first["agent_end"], second["error"][:11], (tmp_path / "asked").read_text()) == (
        "budget",
        "not started",
        "\n",
    )
    shutil.rmtree(tmp_path / "run")
    results, _ = run(task, *flags[:-1])
    assert [(line["model"], 140_000 < line["micro_usd"] <= 150_000) for line in results] == [
        ("openai/x", True),
        ("openai/y", True),
    ]
    assert provider.billed["micro_usd"] == sum(line["micro_usd"] for line in (first, *results))


def test_two_replays_are_compared_and_a_run_resumes_only_with_the_same_models(task, tmp_path):
    solve = {"tool_calls": [{"name": "bash", "arguments": SOLVE.tool[1]}]}
    write(tmp_path, {"good": jsonl(solve, {"text": "Done."}), "bad": jsonl({"text": "No."})})
    flags = [*TWO_SHELLS, "--mode=c=nop", "--model=replay/good", "--resume"]
    results, _ = run(task, *flags, "--mode-model=b=replay/bad")
    assert [(line.get("model"), line["score"]) for line in results] == [
        ("replay/good", 1),
        ("replay/bad", 0),
        (None, 0),
    ]
    assert run(task, *flags, "--mode-model=b=replay/bad")[0] == results
    assert "with another plan: model/" in run(task, *flags, status=2)[1]
    write(tmp_path, {"bad": jsonl({"text": "Never."})})
    assert "model/modes/b/replay_sha256" in run(task, *flags, "--mode-model=b=replay/bad", status=2)[1]


def test_a_shared_relay_serves_a_model_for_each_mode(task, start_relay, provider):
    relay = start_relay(CHAT, "--model=openai/n", "--price=0,0")
    flags = [*TWO_SHELLS, f"--relay=127.0.0.1:{relay.port}", "--relay-secret-file", relay.folder / "secret"]
    assert "the relay serves openai/m, openai/n" in run(task, *flags, "--mode-model=b=openai/o", status=2)[1]
    results, _ = run(task, *flags, "--mode-model=b=openai/n")
    assert [(line["model"], line["micro_usd"] > 0) for line in results] == [("openai/m", True), ("openai/n", False)]
    assert [model_of(sent) for sent in provider.requests] == ["m", "n"]


TWO_PROVIDERS = "--model openai/x --mode-model b=anthropic/y"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model openai/x --mode-model c=openai/y", "no mode has the label 'c'"),
        ("--mode-model a=openai/x", "the mode 'b' has no model"),
        ("--model openai/x --mode-model a=openai/y --mode-model a=openai/z", "'a' is used twice"),
        ("--model openai/x --mode-model idle=openai/y", "'nop' calls no model"),
        ("--model openai/x --mode-model openai/y", "expected LABEL=PROVIDER/NAME"),
        ("--model openai/x --mode-model b=y", "PROVIDER/NAME"),
        ("--model openai/x --side-model replay/y", "a replay cannot be one"),
        (f"{TWO_PROVIDERS} --key-file key", "--key-file: the models are of anthropic and openai"),
        (f"{TWO_PROVIDERS} --key-command true", "--key-command anthropic="),
        (f"{TWO_PROVIDERS} --upstream http://127.0.0.1:1", "--upstream anthropic="),
        (f"{TWO_PROVIDERS} --price 0,0", "--price openai/x=0,0"),
        (f"{TWO_PROVIDERS} --price openai=0,0", "no price is known for anthropic/y"),
        (
            "--model openai/x --mode-model b=openai/y --upstream openai/y=http://127.0.0.1:1 --price 0,0",
            "say whose it is",
        ),
        (f"{TWO_PROVIDERS} --upstream openai/z=http://127.0.0.1:1", "a flag is for 'openai/z'"),
        (f"{TWO_PROVIDERS} --key-file openai=a --key-command openai=b", "a key is given twice for openai"),
        ("--model openai/x --key-file openai=", "it is empty"),
        ("--model openai/gpt-5", "openai/gpt-5 was shut down on 2026-12-11"),
    ],
)
def test_models_that_are_unclear_get_one_message(task, tmp_path, flags, message):
    _, said = run(task, *TWO_SHELLS, "--mode=idle=nop", *flags.split(), status=2)
    assert (message in said, said.count("\n"), (tmp_path / "run").exists()) == (True, 1, False), said


@pytest.mark.parametrize(
    ("days", "flags", "message"),
    [
        (-1, [], "was shut down"),
        (-1, ["--price=1,1"], "there is no key"),
        (None, [], "prices:4: 'shutdown' must be a day"),
    ],
)
def test_a_model_that_was_shut_down_is_refused_unless_its_price_is_stated(task, tmp_path, days, flags, message):
    day = "soon" if days is None else datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days)
    write(tmp_path, {"prices": f'[models."openai/x"]\ninput = 1\noutput = 1\nshutdown = "{day}"'})
    assert message in run(task, "--agent=shell", "--model=openai/x", "--prices=prices", *flags, status=2, env={})[1]


def test_a_run_warns_of_a_shutdown_that_is_near(tmp_path):
    """The agent makes no call, so nothing goes to the provider."""
    for days in (9, 99):
        day = datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days)
        folder = write(
            tmp_path / f"{days}", {"prices": f'[models."openai/x"]\ninput = 1\noutput = 1\nshutdown = "{day}"'}
        )
        flags = ["--agent-cmd=true", "--model=openai/x", "--prices", folder / "prices", f"--key-command=echo {KEY}"]
        assert (f"openai/x shuts down on {day}" in run(simple_task(folder / "task"), *flags, status=3)[1]) == (
            days == 9
        )


def test_every_shipped_model_can_be_served_through_an_upstream(tmp_path, provider, request):
    names = list(tomllib.loads((ROOT / "policies/relay/prices.toml").read_text())["models"])
    flags = [f"--upstream={name}={provider.url}" for name in ("openai", "anthropic", "gemini")]
    relay = Relay(tmp_path, *flags, *(f"--model={name}" for name in names), env={})
    request.addfinalizer(relay.kill)
    served = [item["model"] for item in relay.control("describe", {}).json["models"]]
    assert [f"{model['provider']}/{model['name']}" for model in served] == names
    assert {"openai/gpt-5-mini", "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-pro"} < set(names)


def test_a_run_resumes_with_the_entry_that_it_began_with_unless_the_price_rose(task, tmp_path, provider):
    """A second copy of the programs stands for a later release, with another table."""
    later = tmp_path / "later"
    for folder in ("bin", "libexec", "share"):
        shutil.copytree(BIN.parent / folder, later / folder)
    flags = [
        "--agent=shell",
        "--model=anthropic/claude-haiku-4-5",
        "--upstream",
        provider.url,
        f"--key-command=echo {KEY}",
        "--resume",
    ]
    run(task, *flags)
    begin = json.loads((tmp_path / "run/ledger.jsonl").read_text().splitlines()[0])
    released = "provider name api price context_tokens default_output_tokens chat_cap_field has_tiers replay_sha256"
    assert set(begin["plan"]["model"]) == set(released.split())
    # As if it had been killed before its first trial.
    shutil.rmtree(tmp_path / "run/task")
    (tmp_path / "run/summary.json").unlink()
    write(tmp_path, {"run/ledger.jsonl": (tmp_path / "run/ledger.jsonl").read_text().splitlines(keepends=True)[0]})
    options = {"executable": later / "bin/proctor", "env": os.environ | {"XDG_STATE_HOME": str(later)}}
    entry = '[models."anthropic/claude-haiku-4-5"]\ninput = {0}\noutput = 1\ncache_read = 0.01\ncontext_tokens = 9'
    write(later, {"share/proctor/relay/prices.toml": entry.format(2)})
    assert "model/price/rates/" in run(task, *flags, status=2, **options)[1]
    write(later, {"share/proctor/relay/prices.toml": entry.format(0.5)})
    run(task, *flags, **options)
    assert record(task, "a", "usage.json")["price"] == begin["plan"]["model"]["price"]


@streaming
def test_the_reasoning_and_the_model_that_answered_are_recorded(start_relay, provider, dialect, stream):
    provider.answer = lambda _: Said(text="Yes.", thought="Let me see \u2026", model="m-2026-01-01")
    trial = start_relay(dialect).trial()
    assert trial.call(dialect, stream=stream).status == 200
    [item] = trial.close()["records"]
    reply = item["transcript"]["reply"]
    assert (item["answered_by"], reply["reasoning"], reply["text"]) == ("m-2026-01-01", "Let me see \u2026", "Yes.")


def test_the_report_shows_reasoning_as_text_and_warns_of_another_model(tmp_path, provider):
    task = simple_task(
        tmp_path / "task", files={"tests/cases.jsonl": jsonl({"name": "one", "function": "f", "expect": 987654})}
    )
    names = iter(["m-1", "m-1", "<i>m-2\x1b"])
    provider.answer = lambda _: Said(thought="<script>think()</script>\u202e", model=next(names))
    _, said = run(task, "--agent=shell", "--repeat=3", *model_flags(tmp_path, provider, MESSAGES))
    assert (
        said.count("warning: the model that answers for anthropic/m changed from m-1 to <i>m-2\\x1b"),
        "\x1b" in said,
    ) == (1, False)
    [call] = record(task, "a", "execution-traces.json")["model_calls"]
    assert (call["answered_by"], call["reply"]["reasoning"][:8]) == ("m-1", "<script>")
    assert record(task, "a", "usage.json")["answered_by"] == ["m-1"]
    for flags in ([], ["--hide-expected"]):
        proctor("report", tmp_path / "run", *flags)
        page = (tmp_path / "run.html").read_text()
        assert (html.unescape(page).count("<script>think()"), html.unescape(page).count("from m-1 to <i>m-2")) == (3, 1)
        assert [word in page for word in ("<script>think", "<i>m-2", "\u202e", "987654")] == [False] * 3 + [not flags]


def test_a_replay_gives_the_reasoning_again(local, task, tmp_path, provider):
    provider.answer = lambda _: Said(thought="Hm, yes.")
    [live] = local.many("run", task, "--agent=shell", *model_flags(tmp_path, provider, GEMINI))
    [again] = local.many("run", task, "--agent=shell", f"--model=replay/{live.folder}/execution-traces.json")
    assert again.record("execution-traces.json")["model_calls"][0]["reply"]["reasoning"] == "Hm, yes."
