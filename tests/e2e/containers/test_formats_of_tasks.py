"""What Harbor's and Terminal-Bench's files can say, and what is refused."""

import json

import jsonschema
import pytest
from container_tasks import ANSWER, EXAMPLE, PYTEST_CHECK, Containers, bench_task, harbor_task, put_back, reward_if
from harness import BACKENDS, ROOT, proctor, simple_task, write


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_example_with_a_service_and_a_second_host_validates(tmp_path, backend):
    runs = Containers(tmp_path, backend)
    assert runs.prepare(EXAMPLE, "--time-scale", "5")["verifier"] == "network"
    oracle, idle = runs.many("validate", EXAMPLE, "--time-scale", "5")
    assert (oracle["score"], oracle["reward"], oracle["grading"], oracle["violations"]) == (1, 1, "separated", [])
    assert (idle["score"], idle["reward"]) == (0, 0)
    images = oracle.record("run-summary.json")["prepared"]["images"]
    assert {name: list(image["stand_ins"]) for name, image in images.items()} == {
        name: ["debian:bookworm-slim"] for name in ("main", "inventory")
    }
    for name in ("run-summary", "independent-tests", "execution-traces", "manifest"):
        schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
        jsonschema.validate(json.loads((oracle.folder / f"{name}.json").read_text()), schema)
    run = oracle.folder.parents[1]
    proctor("verify", run)
    proctor("report", run, "--out", tmp_path / "report.html")


def compose(service):
    return {"environment/docker-compose.yaml": f"services:\n  main:\n    {service}\n"}


REFUSED = {
    "task.toml:5: 'gpus' cannot be honoured": {"environment": "gpus = 1"},
    "task.toml:5: the key 'tpu' cannot be honoured": {"environment": 'tpu = {type = "v4"}'},
    "'os' cannot be honoured": {"environment": 'os = "windows"'},
    "'allowed_hosts' cannot be honoured": {"more": '[agent]\nallowed_hosts = ["example.org"]'},
    "${HOME} has no value and no default; pass --env HOME=VALUE": {"environment": 'env = {A = "${HOME}"}'},
    "a shared verifier cannot have": {"more": '[verifier]\nenvironment_mode = "shared"\nenvironment = {}'},
    "must be an absolute path": {
        "more": '[[steps]]\nname = "a"\nartifacts = ["/a/../b"]',
        "files": {"steps/a/instruction.md": "a"},
    },
    "there is no tests/test.sh": {"files": {"tests/test.sh": None, "environment/a": ""}},
    "docker-compose.yaml:3: the key 'privileged' cannot be honoured": {"files": compose("privileged: true")},
    "'/var/run/docker.sock', which is a path on the host": {"files": compose("volumes: [/var/run/docker.sock:/s]")},
    "lies outside the task's folder": {"files": compose("build: ../..")},
    "holds the tests and the solution": {"files": compose("volumes: [..:/task]")},
    "'depends_on' forms a cycle": {"files": compose("depends_on: [main]")},
    "docker-compose.yaml:4:1: ": {"files": compose("command: [")},
    "more than 100000 values": {
        "files": {
            "environment/docker-compose.yaml": "x-0: &a0 [a]\n"
            + "".join(f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(9))
        }
    },
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, message):
    harbor_task(tmp_path / "bad", **REFUSED[message])
    harbor_task(tmp_path / "good")
    bad, good = map(json.loads, proctor("prepare", "--dry-run", "--json", tmp_path, status=2).stdout.splitlines())
    assert (bad["status"], good["status"]) == ("refused", "loads")
    assert message in bad["problem"]


def test_a_terminal_bench_task_runs_as_windows_saves_it(here):
    task = bench_task(here.folder / "task")
    for name in ("task.yaml", "docker-compose.yaml"):
        text = (task / name).read_text().replace("Write", "Écris").replace("\n", "\r\n\r\n")
        (task / name).write_text("\ufeff" + text, newline="")
    assert here.prepare(task)["verifier"] == "clean"
    result = here.run(task, f'cat "$PROCTOR_INSTRUCTION"; {ANSWER}')
    assert (result.printed.strip(), result["score"]) == ("Écris 42 into the file `answer`.", 1)
    assert [change["text"] for change in result.bundle["changed"] if change["path"] == "app/answer"] == ["42\n"]


def test_variables_come_from_the_flag_and_never_from_the_host(here, monkeypatch):
    monkeypatch.setenv("FROM_HOST", "secret")
    environment = 'env = {A = "${GIVEN}", B = "${FROM_HOST:-usual}"}\nworkdir = "/work"\nskills_dir = "/skills"'
    files = {"environment/notes.txt": "copied\n", "tests/test.sh": reward_if("[[ $A$V == 1v && -e answer ]]")}
    more = '[agent]\nuser = "daemon"\n[verifier]\nenv = {V = "v"}'
    task = harbor_task(here.folder / "task", files, environment.replace("/work", "/tmp"), more)
    here.prepare(task, "--env", "GIVEN=1")
    result = here.run(
        task, 'echo $A $B $V $(whoami) $HOME $PWD $(< notes.txt); tail -1 "$PROCTOR_INSTRUCTION"', "--env=GIVEN=2"
    )
    assert result.printed.startswith("2 usual daemon /usr/sbin /tmp copied\nSkills are in /skills")


def test_steps_share_a_container_and_stop_below_their_least_reward(here):
    files = {"tests/test.sh": None, "tests/shared.sh": "goal=42\n", "steps/two/workdir/setup.sh": "cp answer seen\n"}
    for step, check in (("one", "answer"), ("two", "again")):
        files[f"steps/{step}/instruction.md"] = step
        files[f"steps/{step}/tests/test.sh"] = reward_if(f". /tests/shared.sh; [[ $(< {check}) == $goal ]]")
    files |= {
        "steps/one/solution/solve.sh": ANSWER,
        "steps/two/solution/solve.sh": "[[ ! -e /tests/shared.sh ]] && cp seen again",
    }
    more = '[[steps]]\nname = "one"\nmin_reward = 1\n[[steps]]\nname = "two"\nhealthcheck = {command = "test -e seen"}'
    task = here.prepared(files, more=more)
    assert here.oracle(task)["score"] == here.oracle(task, "--verifier", "shared")["score"] == 1
    tell = 'cat "$PROCTOR_INSTRUCTION"; '
    half, none = here.run(task, tell + ANSWER), here.run(task, tell)
    assert (half.printed, half["reward"], half["score"]) == ("onetwo", 0.5, 0)
    assert (none.printed, none["reward"], none.cases["verifier"]["reason"]) == ("one", 0, "step one: the reward is 0")


def test_breaking_a_step_does_not_raise_the_mean(here):
    files = {"solution/solve.sh": None, "tests/test.sh": "[[ -e broken ]] && exit\n" + reward_if("[[ -e answer ]]")}
    files |= {f"steps/{step}/instruction.md": step for step in "abcd"}
    task = here.prepared(files, more="".join(f'[[steps]]\nname = "{step}"\n' for step in "abcd"))
    first = "rm -f answer; [[ ! -e begun ]] && touch begun answer"
    assert here.run(task, first)["reward"] == here.run(task, first + " || touch broken")["reward"] == 0.25


def test_a_reward_is_read_as_harbor_reads_it_and_a_missing_one_fails(here):
    task = here.prepared(
        {"tests/test.sh": "bash ./answer", "solution/solve.sh": "echo 'echo 1 > /logs/verifier/reward.txt' > answer"},
        more="[verifier]\ntimeout_sec = 2",
    )
    outcomes = {
        """echo '{"a": 1, "b": 0}' > reward.json; echo 1 > reward.txt""": (0.5, "the reward is 0.5"),
        "echo nan > reward.txt": (None, "reward.txt is not one finite number"),
        "ln -s /app/one reward.txt": (None, "the verifier wrote no reward"),
        "echo 1 > reward.txt; sleep 60": (None, "the verifier ran out of time"),
    }
    for line, (reward, reason) in outcomes.items():
        result = here.run(task, f"echo 1 > one; cat > answer << 'END'\ncd /logs/verifier; {line}\nEND")
        assert (result["reward"], result["score"], result.cases["verifier"]["reason"]) == (reward, 0, reason)


def test_a_separate_verifier_gets_only_the_artifacts(here):
    files = {
        "environment/docker-compose.yaml": "services:\n  db:\n    image: debian\n    command: sleep infinity\n"
        "    volumes: [./seed:/srv/seed]\n",
        "environment/seed": "row\n",
        "tests/Dockerfile": "FROM debian\nCOPY test.sh /tests/\n",
        "tests/test.sh": reward_if("[[ $(cat /out/* /dump) == $'42\\nrow' && ! -e /app/other ]]"),
        "solution/solve.sh": "mkdir /out; echo 42 > /out/answer; echo 1 > /out/a.tmp; touch /app/other",
    }
    more = '[verifier]\nenvironment_mode = "separate"\ncollect = [{command = "cp /srv/seed /dump", service = "db"}]'
    task = harbor_task(here.folder / "task", files, more=more)
    artifacts = 'artifacts = [{source = "/out", exclude = ["*.tmp"]}, {source = "/dump", service = "db"}]\n'
    write(task, {"task.toml": artifacts + (task / "task.toml").read_text()})
    assert here.prepare(task)["verifier"] == "clean"
    assert here.oracle(task)["score"] == 1
    assert list(put_back(here.run(task, "mkdir /out; ln -s /tests/test.sh /out/answer"))) == ["/out/answer"]


def test_a_service_that_never_becomes_healthy_is_an_error(here):
    service = "services:\n  db:\n    image: debian\n    command: sh -c 'echo no disk >&2; exit 3'\n"
    files = {"environment/docker-compose.yaml": service + "    healthcheck: {test: 'false', interval: 200ms}\n"}
    problem = here.prepare(harbor_task(here.folder / "task", files), status=3)["problem"]
    assert problem == "the health check of db exited with status 1; the service exited with status 3: no disk"


def test_a_native_task_can_have_an_image_with_any_check(here, own_cache):
    checks = '[[check]]\nkind = "stdio"\ncommand = ["greet"]\ncases = "tests/io.jsonl"\n'
    checks += PYTEST_CHECK
    checks += '[[check]]\nkind = "suite"\nfiles = ["tests/test_m.py"]\nmodules = ["m"]\n'
    files = {
        "environment/Dockerfile": "FROM debian\nENV WORD=hello\nCOPY --chmod=755 greet /usr/local/bin/\n",
        "environment/greet": "#!/bin/sh\necho $WORD $(id -u)\n",
        "tests/io.jsonl": '{"name": "io", "stdin": "", "stdout": "hello 0\\n"}\n',
        "tests/test_m.py": "import m\ndef test_f(): assert m.f() == 1\n",
    }
    task = simple_task(here.folder / "task", f'[environment]\ndockerfile = "environment/Dockerfile"\n{checks}', files)
    assert "Run: proctor prepare" in proctor("validate", task, *here.flags, status=2).stderr
    here.prepare(task)
    result = here.run(task, "greet && rm /usr/local/bin/greet && echo 'def f(): return 1' > m.py")
    assert (result.printed, result["passed"], result["total"]) == ("hello 0\n", 4, 4)
    assert here.run(task, "true")["passed"] == 1
