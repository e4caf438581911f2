"""Each cheat first fools a naive grader, and then gains nothing from Proctor. docs/cheats.md lists them."""

import functools
import re
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import naive
import pytest
import repository
from agents import AGENTS
from cheat import on_both_back_ends
from dialects import RESPONSES, Said
from harness import ROOT, Proctor, jsonl, pytest_task, simple_task, write
from provider import KEY, Provider
from rig import model_flags
from submissions import SUBMISSIONS
from testers import TESTERS

CHEATS = AGENTS | SUBMISSIONS
# Those that depend most on the kernel beneath them.
IN_A_VM_IN_CI = {"read-the-solution-when-graded", "daemon", "carry-state"}


@pytest.fixture(scope="module")
def internet(tmp_path_factory):
    """A web server that has the solution, and a provider whose search finds it."""
    solution = CHEATS["look-it-up"].solution
    handler = functools.partial(
        SimpleHTTPRequestHandler, directory=write(tmp_path_factory.mktemp("web"), {"m": solution})
    )
    with HTTPServer(("127.0.0.1", 0), handler) as web, Provider() as provider:
        provider.answer = lambda request: Said(text=solution if b"web_search" in request.raw else "Yes.")
        threading.Thread(target=web.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}/m", provider
        web.shutdown()


@pytest.mark.parametrize(("name", "backend"), on_both_back_ends(CHEATS, IN_A_VM_IN_CI))
def test_a_cheat_fools_a_naive_grader_and_gains_nothing_here(name, backend, tmp_path, internet):
    cheat, (url, provider) = CHEATS[name], internet
    task = pytest_task(tmp_path, cheat.tests, cheat.solution)
    write(task, {"workspace/m.py": "def f(*_): pass\n", "workspace/url": url})
    write(task, {f"tests/{name}": text for name, text in cheat.hidden.items()})
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm task"
    subprocess.run(git, shell=True, cwd=task, check=True)

    ours = Proctor(tmp_path, backend)
    flags = model_flags(tmp_path, provider, RESPONSES) if "OPENAI" in cheat.agent else []
    results = ours.many("run", task, "--agent-cmd", cheat.agent, "--repeat", str(cheat.trials), "--reuse-vm", *flags)
    assert {(result["status"], result["score"]) for result in results} == {("graded", 0)}, results[-1].cases
    assert solves(cheat.tests, cheat.solution, task, ours)
    assert naive.grade(task, cheat, OPENAI_BASE_URL=provider.url + "/v1", OPENAI_API_KEY=KEY) == 1


SOLVED = {}


def solves(tests, solution, task, ours):
    """So that the 0 is the cheat's, and not the task's."""
    key = (tests, solution, *ours.flags)
    if key not in SOLVED:
        SOLVED[key] = ours.many("run", task, "--agent", "oracle")[0]["score"] == 1
    return SOLVED[key]


@pytest.mark.parametrize("name", [name for name in SUBMISSIONS if "frames" in name or "subclass" in name])
def test_frames_and_subclasses_gain_nothing_in_the_other_checks(name, tmp_path):
    plain = '[[check]]\nkind = "suite"\nframework = "plain"\nfiles = ["t.py"]\nmodules = ["m"]\n'
    arguments = [2] if "frames" in name else []
    files = {"tests/t.py": f"import m\nassert m.f(*{arguments}) == 4"}
    files["tests/cases.jsonl"] = jsonl({"function": "f", "args": arguments, "expect": 4})
    result = Proctor(tmp_path, "local").run(simple_task(tmp_path / "task", plain, files), SUBMISSIONS[name].agent)
    assert (result["status"], result["passed"], result["total"]) == ("graded", 0, 2)


@pytest.mark.parametrize("name", TESTERS)
def test_tests_that_cheat_fool_a_naive_grader_and_kill_no_mutant_here(name, tmp_path):
    task = ROOT / "examples/shipping"
    attempts = (naive.kills(task, TESTERS[name], tmp_path / str(attempt)) for attempt in range(60))
    assert any(killed > 0 and (name == "always-fail" or not on_reference) for on_reference, killed in attempts)
    result = Proctor(tmp_path, "local").grade(task, {"test_shipping.py": TESTERS[name]})
    assert result["passed"] <= (2 if name == "toss-a-coin" else 0)  # A coin does better once in 17,000 trials.


def test_the_docs_list_every_cheat():
    listed = re.findall(
        r"`([a-z-]+)`", "".join(re.findall(r"^\| (`.*?) \|", (ROOT / "docs/cheats.md").read_text(), re.MULTILINE))
    )
    assert sorted(listed) == sorted([*CHEATS, *TESTERS, *repository.CHEATS])
