"""The built-in agents under what real models produce, against a provider that is strict about its history."""

import json
import re

import pytest
from dialects import CHAT, GEMINI, MESSAGES, RESPONSES, BadRequestError, Said, named, require
from faults import EMPTY_ACCOUNTS, error, error_in_200, html
from harness import simple_task
from provider import Raw
from rig import model_flags

SOLVED = "def f(): return 1\n"
MEND = {
    "shell": ("bash", {"command": f"printf '{SOLVED}' > m.py"}),
    "actions": ("write_file", {"path": "m.py", "content": SOLVED}),
}
STOPS = {
    "cut": {CHAT: "length", RESPONSES: "incomplete", MESSAGES: "max_tokens", GEMINI: "MAX_TOKENS"},
    "refused": {CHAT: "content_filter", RESPONSES: "incomplete", MESSAGES: "refusal", GEMINI: "SAFETY"},
    "garbled": {CHAT: "tool_calls", RESPONSES: "completed", MESSAGES: "tool_use", GEMINI: "MALFORMED_FUNCTION_CALL"},
    "done": {CHAT: "stop", RESPONSES: "completed", MESSAGES: "end_turn", GEMINI: "STOP"},
}


def reply(dialect, text="", calls=(), stop="done", thinks=False):
    """Each call is an id, a name and arguments. Those that are a string go as they are where the API has text."""

    def spelt(value):
        return value if isinstance(value, str) else json.dumps(value)

    whole, word = dialect.whole(Said(input=9)), STOPS[stop][dialect]
    if dialect is CHAT:
        items = [named("function", id=i, function={"name": n, "arguments": spelt(a)}) for i, n, a in calls]
        whole["choices"] = [{"message": {"content": text, "tool_calls": items}, "finish_reason": word}]
    elif dialect is RESPONSES:
        items = [named("reasoning", id="rs_1", summary=[], encrypted_content="x")] * thinks
        items += [named("message", id="msg_1", role="assistant", content=[named("output_text", text=text)], novel=1)]
        items += [named("function_call", id="fc_1", call_id=i, name=n, arguments=spelt(a)) for i, n, a in calls]
        whole |= {"output": items, "status": word}
    elif dialect is MESSAGES:
        items = [named("thinking", thinking="Hm", signature="")] * thinks + [named("text", text=text, novel=1)]
        whole |= {
            "content": items + [named("tool_use", id=i, name=n, input=a) for i, n, a in calls],
            "stop_reason": word,
        }
    else:
        items = [{"text": text, "novel": 1}] + [{"functionCall": {"id": i, "name": n, "args": a}} for i, n, a in calls]
        whole["candidates"] = [{"finishReason": word} | ({"content": {"parts": items}} if text or calls else {})]
    return Raw(200, json.dumps(whole))


def pieces(dialect, body):
    """The history in one form for all APIs: a role, a kind, and that kind's values."""
    for item in body.get("messages") or body.get("input") or body["contents"]:
        role, content = item.get("role"), item.get("content", item.get("parts"))
        if role == "tool" or item.get("type") == "function_call_output":
            yield "tool", "result", (item.get("tool_call_id") or item["call_id"], content or item["output"])
        elif item.get("type") == "function_call":
            yield "assistant", "call", (item["call_id"], item["name"], json.loads(item["arguments"]))
        elif item.get("type") == "reasoning":
            yield "assistant", "thought", item["encrypted_content"]
        else:
            require(content or item.get("tool_calls"), "an empty message")
            for part in [{"text": content}] if isinstance(content, str) else content or []:
                yield part_of(role.replace("model", "assistant"), part)
            for call in item.get("tool_calls", []) if dialect is CHAT else []:
                yield role, "call", (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))


def part_of(role, part):
    if call := part.get("functionCall", part if part.get("type") == "tool_use" else None):
        return role, "call", (call.get("id"), call["name"], call.get("input", call.get("args")))
    if result := part.get("functionResponse"):
        return "tool", "result", (result.get("id"), result["response"]["output"])
    if "tool_use_id" in part:
        return "tool", "result", (part["tool_use_id"], part["content"])
    return (role, "thought", part["signature"]) if "thinking" in part else (role, "text", part["text"])


def strict_results(dialect, body):
    try:
        history = list(pieces(dialect, body))
    except (ValueError, KeyError) as cause:
        raise BadRequestError(repr(cause)) from None
    calls, results = ([value for _, kind, value in history if kind == wanted] for wanted in ("call", "result"))
    ids = [call[0] for call in calls if call[0] or dialect is not GEMINI]
    require(all(ids) and len(set(ids)) == len(ids), "ids must be unique")
    require(dialect is not MESSAGES or all(re.fullmatch(r"[\w-]+", each) for each in ids), "a malformed id")
    require([call[0] for call in calls] == [result[0] for result in results], "each call needs its result")
    require(all(re.fullmatch(r"[\w-]{1,64}", call[1]) for call in calls), "a malformed name")
    require(all(isinstance(call[2], dict) and len(str(call[2])) < 1 << 20 for call in calls), "bad arguments")
    require(all(value.strip() for _, kind, value in history if kind in ("text", "thought")), "a blank block")
    require(all(len(value) < 1 << 20 for _, kind, value in history if kind == "text"), "a long block")
    for (role, kind, _), (next_role, *_) in zip(history, [*history[1:], ("assistant",)], strict=True):
        require(kind != "thought" or next_role == "assistant", "reasoning must lead to something")
        require(role == "assistant" or next_role != "user" or role == "system", "roles must alternate")
    require(history[-1][0] != "assistant", "it is not the model's turn")
    item_ids = [item["id"] for item in body.get("input", []) if "id" in item]
    require(len(set(item_ids)) == len(item_ids), "a repeated item")
    return [result[1] for result in results]


@pytest.fixture
def run(local, tmp_path, provider, monkeypatch):
    def run(dialect, answers, *flags, agent="shell", status=0):
        """The last answer is repeated."""

        def answer(request):
            chosen = answers[min(len(provider.requests), len(answers)) - 1]
            return chosen(request) if callable(chosen) else chosen

        monkeypatch.setattr(dialect, "results", lambda body: strict_results(dialect, body))
        provider.answer = answer
        task = simple_task(tmp_path / "task", "[agent]\ntimeout_sec = 10000")
        with (task / "task.toml").open("a") as file:
            file.write("timeout_sec = 10000\n")
        flags = [*model_flags(tmp_path, provider, dialect), "--budget-usd=100", *flags]
        [result] = local.many("run", task, "--agent", agent, *flags, status=status)
        return result

    return run


def bash(command, dialect=CHAT):
    return reply(dialect, calls=[("c", "bash", {"command": command})])


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize("agent", MEND)
def test_an_agent_gets_through_every_odd_turn(run, provider, dialect, agent):
    name, arguments = MEND[agent]
    broken = ['{"command": "echo', "", "[1]", None, 7, "a " * 600_000, {"command": nested(200)}]
    broken += [{"x" * 300_000: ""}, dict.fromkeys(map(str, range(2000)), 1), {"command": float("inf")}]
    calls = [[("c", name, each)] for each in broken]
    calls += [[(i, n, {}) for i, n in [("", name), (None, name), ("d", ""), ("d", "a.b <|c|>"), ("e:0", "x" * 9999)]]]
    turns = [
        {"text": " \n", "thinks": True},
        {"text": "a\0\udc00", "stop": "cut"},
        {"stop": "cut", "thinks": True},
        *({"calls": each} for each in calls),
        {"stop": "garbled"},
        {"text": "No.", "stop": "refused"},
        {"calls": [("c", name, arguments)], "stop": "cut"},
        {"text": "a" * 1_100_000, "calls": [("c", name, arguments)], "thinks": True},
        {"text": "Done."},
    ]
    result = run(dialect, [reply(dialect, **turn) for turn in turns], agent=agent)
    assert (result["score"], result.agent["exit_code"], result["violations"]) == (1, 0, []), result.agent["stderr"]
    assert (len(provider.requests), "model_error" in result.line) == (len(turns), False)
    *errors, cut, _ = provider.requests[-1].results
    assert ([text[:7] for text in errors], "was not run" in cut) == (["error: "] * (len(broken) + 5), True)
    assert {record["outcome"] for record in result.record("usage.json")["records"]} == {"settled"}


def test_content_in_parts_and_arguments_as_an_object_are_understood(run):
    first = json.loads(bash("").body)
    message = first["choices"][0]["message"]
    message["content"] = [named("text", text="Men"), named("text", text="ding.")]
    message["tool_calls"][0]["function"]["arguments"] = MEND["shell"][1]
    result = run(CHAT, [Raw(200, json.dumps(first)), Said(text="Done.")])
    assert (result["score"], result.printed) == (1, "Mending.\nDone.\n")


@pytest.mark.parametrize("stop", ["cut", "refused", "done"])
def test_a_model_that_never_gets_on_leaves_its_reason_in_the_result(run, provider, dialect, stop):
    result = run(dialect, [bash("ls", dialect), reply(dialect, stop=stop)])
    assert (result["score"], result.agent["exit_code"], len(provider.requests)) == (0, 1, 5)
    assert result["model_error"].endswith("empty" if stop == "done" else STOPS[stop][dialect])


def test_a_replay_keeps_a_cut_turn_cut(run, local, tmp_path, dialect):
    live = run(dialect, [reply(dialect, "Half", stop="cut"), bash(MEND["shell"][1]["command"], dialect), Said()])
    flags = ["--agent=shell", f"--model=replay/{live.folder}/execution-traces.json"]
    assert (live["score"], local.many("run", tmp_path / "task", *flags)[0]["score"]) == (1, 1)


def test_passing_failures_are_tried_again_and_an_empty_account_is_not(run, provider):
    passing = [error_in_200, html, error(400, code="tool_use_failed"), error(409)]
    result = run(CHAT, [*passing, bash("ls"), EMPTY_ACCOUNTS["openai"]], "--time-scale=0.02", status=3)
    assert ("exceeded your current quota" in result["error"], len(provider.requests)) == (True, 6)


def test_any_command_and_any_output_give_a_result(run, provider):
    commands = {
        f": {'x' * 3_000_000}; echo long": "long\n\n[exit status 0]",
        "echo a\0b": "error: a command cannot hold a NUL",
        "echo '\ud800'": "\ufffd\n\n[exit status 0]",
        r"printf 'a\xff\0'": "a\ufffd\0\n[exit status 0]",
        "cat; kill -9 0": "\n[exit status 137]",
    }
    run(CHAT, [*map(bash, commands), Said()])
    assert provider.requests[-1].results == list(commands.values())


def test_a_killed_command_takes_its_descendants_along_and_spares_earlier_daemons(run, provider):
    escapes = "timeout 99 sleep {0} & setsid sleep {0} & (setsid sh -c 'sleep {0} &' &); nohup sleep {0} > /dev/null &"
    chatty = "(for _ in $(seq 600); do echo; : > /tmp/alive; sleep 0.1; done) &"
    count = r"for each in /proc/[0-9]*/cmdline; do tr '\0' ' ' < $each; echo; done | grep -cx 'sleep {} '; "
    commands = [
        escapes.format(41) + chatty,
        escapes.format(42) + " exec 2> /dev/null; sleep 0.5; " + count.format(42) + "sleep 42",
        "exec 2> /dev/null; rm /tmp/alive; sleep 0.5; ls /tmp/alive; " + count.format(41) + count.format(42),
    ]
    run(CHAT, [*map(bash, commands), Said()], "--time-scale=0.025")
    _, killed, counted = provider.requests[-1].results
    assert (killed, counted.split()[:3]) == ("4\n\n[killed: it took too long]", ["/tmp/alive", "4", "0"])
