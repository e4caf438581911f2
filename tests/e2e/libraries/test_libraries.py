import json
import os
import re
import shutil
import subprocess

import jsonschema
import pytest
from harness import BACKENDS, ROOT, Proctor, proctor, pytest_task, simple_task, write
from registries import NpmRegistry, Wheels


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    return Wheels(tmp_path / "wheels", monkeypatch)


@pytest.fixture
def npm(tmp_path, monkeypatch):
    with NpmRegistry(tmp_path, monkeypatch) as registry:
        yield registry


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PROCTOR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def task_with(folder, lines, files=None):
    return simple_task(folder / "task", f"[environment]\n{lines}\n", files)


def refusal(task, status=2):
    """The one line that says why, after any that say what is being fetched."""
    out = task.parent / "refused"
    done = proctor("run", task, "--agent=nop", "--backend=local", "--out", out, status=status)
    [message] = [line for line in done.stderr.splitlines() if not line.startswith(("proctor: fetching", "  ["))]
    assert not out.exists()
    return message


def publish_samples(wheels, npm):
    """The dependencies differ with the Python, and so do the wheels of one of them."""
    requires = ['native; sys_platform == "linux"']
    for minor in range(9, 20):
        requires.append(f'only3{minor}; python_version == "3.{minor}"')
        wheels.add(f"only3{minor}", "1.0")
        wheels.add("native", "2.0", f"MINOR = {minor}", tag=f"cp3{minor}-cp3{minor}-manylinux2014_x86_64")
    code = "import sys, native\n__import__(f'only3{native.MINOR}')\nONE = int(native.MINOR == sys.version_info[1])\n"
    wheels.add("sample", "1.0", code + "def main(): print('pip', ONE)", requires, command="sample")
    npm.add("inner", "1.0.0", "exports.one = 1")
    code = "#!/usr/bin/env node\nexports.one = require('inner').one\nif (require.main === module) console.log('npm 1')"
    npm.add("@ours/outer", "1.2.3", code, dependencies={"inner": "^1"}, bin={"outer": "index.js"})
    return 'pip = ["sample==1.0"]\nnpm = ["@ours/outer@1.2.3"]\n'


USES_ALL = """import os, subprocess, sample, own
def f():
    script = "import {one} from '@ours/outer'; process.exit(one + 6)"
    imported = subprocess.run(["node", "--input-type=module", "-e", script]).returncode == 7
    writable = os.access("/site-packages", os.W_OK) or os.access("/node_modules", os.W_OK)
    return int(sample.ONE and imported and not writable and os.environ["COLOUR"] == "grün")
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_agent_and_runner_get_libraries_for_their_python_and_the_variables(backend, tmp_path, wheels, npm):
    lines = publish_samples(wheels, npm) + 'variables = { COLOUR = "grün", PYTHONPATH = "/workspace/lib" }'
    task = task_with(tmp_path, lines, {"workspace/m.py": USES_ALL, "workspace/lib/own.py": ""})
    line = "sample; outer; echo $COLOUR $PYTHONPATH; touch /site-packages/x /node_modules/x"
    result = Proctor(tmp_path, backend).run(task, line, "--time-scale=10")
    assert (result["score"], result.printed) == (1, "pip 1\nnpm 1\ngrün /workspace/lib:/site-packages\n"), result.cases
    assert result.agent["stderr"]["text"].count("Read-only file system") == 2
    libraries = result.record("run-summary.json")["libraries"]
    assert libraries["npm"]["packages"] == ["@ours/outer@1.2.3", "inner@1.0.0"]
    assert [pin[:5] for pin in libraries["pip"]["packages"]] == ["nativ", "only3", "sampl"]


def test_the_first_resolution_is_kept_and_is_a_term_of_the_run(tmp_path, wheels, npm, cache):
    task = task_with(tmp_path, publish_samples(wheels, npm))
    command = ["run", task, "--agent=oracle", "--backend=local", "--resume", "--out"]

    def terms(run):
        begin = json.loads((tmp_path / run / "ledger.jsonl").read_text().splitlines()[0])
        return {key: begin["plan"][key] for key in ("libraries", "task_libraries")}

    assert "fetching sample==1.0" in proctor(*command, tmp_path / "first").stderr
    npm.add("inner", "1.1.0")
    npm.asked.clear()
    wheels.folder.rename(tmp_path / "away")
    assert "fetching" not in proctor(*command, tmp_path / "second").stderr
    assert (terms("second"), npm.asked) == (terms("first"), [])
    summary = next((tmp_path / "first").rglob("run-summary.json"))
    jsonschema.validate(
        json.loads(summary.read_text()), json.loads((ROOT / "schemas/run-summary.schema.json").read_text())
    )

    (tmp_path / "away").rename(wheels.folder)
    shutil.rmtree(cache)
    shutil.rmtree(tmp_path / "npm-cache")
    assert "task_libraries/task/npm was" in proctor(*command, tmp_path / "first", status=2).stderr
    proctor(*command, tmp_path / "third")
    assert terms("third")["task_libraries"]["task"]["pip"] == terms("first")["task_libraries"]["task"]["pip"]


def test_a_library_that_was_changed_in_the_cache_is_fetched_again(local, tmp_path, wheels, cache):
    wheels.add("sample", "1.0", "# Whole.")
    task = task_with(tmp_path, 'pip = ["sample==1.0"]')
    local.run(task, "true")
    [copy] = cache.glob("library-*/site-packages/sample.py")
    copy.write_text("# Changed.")
    assert local.run(task, "cat /site-packages/sample.py").printed == "# Whole."


def test_each_task_sees_only_its_own_libraries(local, tmp_path, wheels, cache):
    for version in "12":
        wheels.add("sample", version, f"print({version})")
        simple_task(tmp_path / "tasks" / version, f'[environment]\npip = ["sample=={version}"]')
    simple_task(tmp_path / "tasks/3")
    results = local.many("run", tmp_path / "tasks", "--agent-cmd", "python3 -m sample", "--reuse-vm")
    assert [result.printed for result in results] == ["1\n", "2\n", ""]


def test_a_pinned_pytest_wins_and_the_scorer_gets_none_of_the_tasks_variables(local, tmp_path):
    tests = """import os, pytest, m
def test_it():
    assert (pytest.__version__, m.f(), os.environ["PYTHONPATH"]) == ("8.3.5", "8.3.5", "/site-packages")
    assert "COLOUR" not in os.environ
"""
    more = '[environment]\npip = ["pytest==8.3.5"]\nvariables = { COLOUR = "red", PYTHONPATH = "/tmp" }'
    task = pytest_task(tmp_path, tests, "import pytest\ndef f(): return pytest.__version__", more)
    result = local.run(task, "pytest --version 2>&1; echo 'def f(): return \"8.3.5\"' > m.py")
    assert (result["score"], result.printed) == (1, "pytest 8.3.5\n"), result.cases


@pytest.mark.parametrize(
    "check",
    [
        'kind = "call"\nmodule = "m"\ncases = "call.jsonl"',
        'kind = "suite"\nfiles = ["test_m.py"]\nmodules = ["m"]',
        'kind = "stdio"\ncommand = ["tool"]\ncases = "stdio.jsonl"',
        'kind = "command"\ncommand = ["grep", "-q", "lambda", "m.py"]\nreport = "exit"',
    ],
)
def test_a_tasks_paths_into_the_workspace_earn_no_error(local, tmp_path, check):
    variables = '{ PATH = "/workspace", PYTHONPATH = "/workspace" }'
    files = {
        "task.toml": f"[environment]\nvariables = {variables}\n[[check]]\n{check}",
        "tests/call.jsonl": '{"function": "f", "expect": 1}',
        "tests/stdio.jsonl": '{"stdin": "", "stdout": ""}',
        "tests/test_m.py": "import m\ndef test_f(): assert m.f() == 1",
    }
    line = (
        "echo 'import os; os._exit(1)' > sitecustomize.py; for name in python3 env mkdir; do cp /bin/false $name; done"
    )
    result = local.run(write(tmp_path / "task", files | {"solution/m.py": "f = lambda: 1"}), line)
    assert (result["status"], result["score"]) == ("graded", 0)


def test_the_tests_of_a_mutants_check_get_the_libraries(local, tmp_path, wheels, cache):
    wheels.add("sample", "1.0", "ONE = 1")
    check = 'kind = "mutants"\nfiles = ["t.py"]\nmutants = "mutants"\ncommand = ["python3", "t.py"]\nmodules = ["m"]'
    files = {
        "task.toml": f'[environment]\npip = ["sample==1.0"]\n[[check]]\n{check}',
        "solution/m.py": "def f(): return 1",
        "mutants/two/m.py": "def f(): return 2",
    }
    tests = {"t.py": "import m, sample\nassert m.f() == sample.ONE"}
    assert local.grade(write(tmp_path / "task", files), tests)["score"] == 1


def test_no_python_package_is_built_on_the_host(tmp_path, wheels, cache):
    mark = tmp_path / "ran"
    source = wheels.add_source("built", "1.0", f"open({str(mark)!r}, 'w')")
    wheels.add("sly", "1.0", requires=[f"built @ {source.as_uri()}"])
    assert "task.toml:2: pip finds no wheel of built==1.0" in refusal(task_with(tmp_path, 'pip = ["built==1.0"]'))
    message = refusal(task_with(tmp_path, 'pip = ["sly==1.0"]'))
    assert re.search(r"task.toml:2: .*built-1.0.tar.gz.* is no wheel", message)
    assert not mark.exists()
    plain = ["python3", "-m", "pip", "install", "--only-binary=:all:", "--target", tmp_path / "plain", "sly==1.0"]
    subprocess.run(plain, capture_output=True, check=False)
    assert mark.exists()


def test_a_wheel_cannot_write_outside_its_folder(tmp_path, cache, monkeypatch):
    """This release of pip takes the name of a command for a path."""
    pip = ["python3", "-m", "pip", "install", "--quiet", "--target"]
    subprocess.run([*pip, tmp_path / "pip", "pip==25.1.1"], capture_output=True, check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "pip"))
    victim = write(tmp_path, {"victim": "as it was"}) / "victim"
    Wheels(tmp_path / "wheels", monkeypatch).add("sly", "1.0", command=victim)
    assert "task.toml:2: a wheel would write outside its folder" in refusal(task_with(tmp_path, 'pip = ["sly==1.0"]'))
    assert victim.read_text() == "as it was"
    subprocess.run([*pip, tmp_path / "plain", "sly==1.0"], capture_output=True, check=False)
    assert victim.read_text() != "as it was"


def plain_npm(folder, *words):
    subprocess.run(["npm", "install", "--prefix", folder / "plain", *words], capture_output=True, check=False)


def test_no_install_script_runs_on_the_host(local, tmp_path, npm, cache):
    mark = tmp_path / "ran"
    npm.add("scripted", "1.0.0", "console.log('whole')", scripts={"postinstall": f"touch {mark}"})
    npm.add("outer", "1.0.0", dependencies={"scripted": "1"})
    message = refusal(task_with(tmp_path, 'npm = ["outer@1.0.0"]'))
    assert "task.toml:2: scripted@1.0.0 has an install script" in message
    assert 'npm_ignore_scripts = ["scripted"]' in message
    task = task_with(tmp_path, 'npm = ["outer@1.0.0"]\nnpm_ignore_scripts = ["scripted"]')
    assert (local.run(task, "node -r scripted -e ''").printed, mark.exists()) == ("whole\n", False)
    plain_npm(tmp_path, "--no-ignore-scripts", "outer@1.0.0")
    assert mark.exists()


def test_a_dependency_from_git_or_from_a_folder_is_refused(tmp_path, npm, cache):
    mark = tmp_path / "ran"
    manifest = {"name": "other", "version": "1.0.0", "scripts": {"prepare": f"touch {mark}"}}
    other = write(tmp_path / "other", {"package.json": json.dumps(manifest)})
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first"
    subprocess.run(git, shell=True, cwd=other, check=True)
    npm.add("cloning", "1.0.0", dependencies={"other": f"git+file://{other}"})
    npm.add("linking", "1.0.0", dependencies={"other": f"file:{other}"})
    assert "comes from a Git repository" in refusal(task_with(tmp_path, 'npm = ["cloning@1.0.0"]'))
    npm.add("other", "1.0.0")
    npm.add("naming", "1.0.0", dependencies={"other": f"{npm.url}/other/-/other-1.0.0.tgz"})
    for name in ("linking", "naming"):
        assert "not from a registry" in refusal(task_with(tmp_path, f'npm = ["{name}@1.0.0"]'))
    assert not mark.exists()
    plain_npm(tmp_path, "--no-ignore-scripts", "cloning@1.0.0")
    assert mark.exists()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('pip = [\n"sample==1.0",\n"sample>=1"]', ":4: 'sample>=1' is not a pin"),
        ('pip = ["--index-url=x==1"]', ":2: '--index-url=x==1' is not a pin"),
        ('pip = ["a_b==1", "A.B==2"]', ":2: a-b is pinned twice"),
        ('pip = "sample==1.0"', ":2: "),
        ('pip = [\n"sample==1.0",\n"absent==1.0"]', ":4: pip finds no wheel of absent==1.0"),
        ('pip = ["sample==7"]', "the newest is 1.0"),
        ('pip = ["sample==1.0", "clashing==1"]', ":2: pip cannot install"),
        ('npm = ["inner@1.0.0-a.tgz"]', ":2: 'inner@1.0.0-a.tgz' is not a pin"),
        ('npm = ["inner@^1.0.0"]', ":2: 'inner@^1.0.0' is not a pin"),
        ('npm = [\n"inner@1.0.0",\n"@ours/absent@1.0.0"]', ":4: npm's registry has no package @ours/absent"),
        ('npm = [\n"inner@7.0.0"]', ":3: npm: No matching version found for inner@7.0.0"),
        ('variables = { PROCTOR_MODEL = "x" }', ":2: PROCTOR_MODEL is for Proctor to set"),
        ('variables = { OPENAI_BASE_URL = "x" }', ":2: OPENAI_BASE_URL is for Proctor to set"),
        ('variables = { "A=B" = "x" }', ":2: 'A=B' is not a variable name"),
        ("variables = { A = 1 }", ":2: "),
    ],
)
def test_a_bad_pin_or_variable_gets_one_message(tmp_path, wheels, npm, cache, lines, message):
    wheels.add("sample", "1.0")
    wheels.add("sample", "0.5")
    wheels.add("clashing", "1", requires=["sample<1"])
    npm.add("inner", "1.0.0")
    said = refusal(task_with(tmp_path, lines))
    assert (message in said, "task.toml:" in said) == (True, True), said
    assert not cache.exists() or os.listdir(cache) == ["lock"]


def test_only_another_platforms_optional_package_may_be_missing(local, tmp_path, npm, cache):
    npm.add("for-linux", "1.0.0", os=["linux"], cpu=["x64"])
    npm.add("outer", "1.0.0", optionalDependencies={"for-linux": "1", "for-darwin": "1"})
    task = task_with(tmp_path, 'npm = ["outer@1.0.0"]')
    whole = dict(npm.archives)
    del npm.archives["for-linux/-/for-linux-1.0.0.tgz"]
    assert "npm left out for-linux@1.0.0" in refusal(task, status=3)
    npm.archives = whole
    assert local.run(task, "ls /node_modules").printed == "for-linux\nouter\n"


def test_a_registry_that_is_down_is_a_fault_and_no_bad_pin(tmp_path, npm, cache, monkeypatch):
    npm.shutdown()
    npm.socket.close()
    monkeypatch.setenv("PIP_INDEX_URL", npm.url)
    monkeypatch.setenv("PIP_RETRIES", "1")
    assert "pip cannot reach its registry" in refusal(task_with(tmp_path, 'pip = ["sample==1.0"]'), status=3)
    assert "ECONNREFUSED" in refusal(task_with(tmp_path, 'npm = ["inner@1.0.0"]'), status=3)
