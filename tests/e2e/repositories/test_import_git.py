import json
import os
import subprocess
import tomllib

import pytest
from commands import oracle, verdicts_within
from harness import proctor, write

TEST = "import pkg\ndef test_old(): assert pkg.f() >= 0\n"
NEW_TEST = TEST + "def test_new(): assert pkg.f() == 1\n"
FIX = "def f(): return 1  # A line that is long enough to be recognised in any history.\n"


def git(repo, *words, **options):
    who = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    return subprocess.check_output(["git", "-C", repo, *who, *words], text=True, **options).strip()


def commit(repo, files, message="Change"):
    """None deletes a file."""
    repo.mkdir(exist_ok=True)
    git(repo, "init", "-q")
    for name in [name for name, content in files.items() if content is None]:
        git(repo, "rm", "-rq", name)
    write(repo, {name: content for name, content in files.items() if content is not None})
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def fixed_repo(folder, source="src/", start=None, change=None):
    repo = folder / "répo"
    commit(repo, {f"{source}pkg/__init__.py": "def f(): return 0\n", "tests/test_pkg.py": TEST} | (start or {}))
    files = {f"{source}pkg/__init__.py": FIX, "tests/test_pkg.py": NEW_TEST}
    commit(repo, files | (change or {}), "Return one\n\nÀ bientôt.")
    return repo


def imported(repo, *words, commits=("HEAD",), **options):
    done = proctor("import", "git", repo, *commits, "--out", repo.parent / "tasks", "--json", *words, **options)
    return [repo.parent / item["folder"] for item in json.loads(done.stdout)["imported"]]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


@pytest.mark.parametrize("source", ["", "src/"])
def test_a_commit_becomes_a_task_that_validates(local, tmp_path, source):
    repo = fixed_repo(tmp_path, source)
    fix = git(repo, "rev-parse", "HEAD")
    commit(repo, {"later": "A later commit."})
    [task] = imported(repo, commits=[fix[:7], fix])
    assert task.name == f"r--po-{fix[:8]}"
    assert (files_in(task / "tests"), files_in(task / "solution")) == (["test_pkg.py"], [f"{source}pkg/__init__.py"])
    assert "Return one\n\nÀ bientôt." in (task / "instruction.md").read_text()
    checked = proctor("validate", task, "--backend", "local")
    assert (checked.stdout.split()[-3:], "warning" in checked.stderr) == (["1/1", "0/1", "ok"], False)

    line = "pytest -q; python3 -m pytest -q; git status -s; git log --format=%H; "
    line += "git cat-file --batch-all-objects --batch | strings"
    result = local.run(task, line)
    assert result.printed.count("1 passed") == 2
    assert f"s\n{git(repo, 'rev-parse', fix + '^')}\n" in result.printed  # Nothing has changed, and it is the parent.
    assert [secret in result.printed for secret in ("return 0", fix, "return 1", "test_new", "A later")] == [
        1,
        0,
        0,
        0,
        0,
    ]
    assert verdicts_within(result) == {"tests/test_pkg.py::test_old": True, "tests/test_pkg.py::test_new": False}
    assert imported(repo, commits=[fix]) == [task]  # The same again, byte for byte.


def test_deletions_links_and_modes_are_kept(local, tmp_path):
    start = {"old/deep/a.py": "", "swap": "", "tests/test_gone.py": "def test_gone(): pass", "tool": "#!/bin/sh"}
    check = "import os\ndef test_files(): assert os.access('tool', os.X_OK) and os.path.isfile('link')"
    change = {"old": None, "swap": None, "swap/b": "", "tests/test_gone.py": None, "src/pkg/files_test.py": check}
    repo = fixed_repo(tmp_path, start=start, change=change)
    (repo / "tool").chmod(0o755)
    (repo / "link").symlink_to("swap/b")
    (repo / "outside").symlink_to("/etc/passwd")
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--amend", "--no-edit")
    [task] = imported(repo)
    config = tomllib.loads((task / "task.toml").read_text())
    assert config["solution"]["deleted"] == ["old", "swap"]
    assert (config["check"][0]["into"], config["check"][0]["deleted"]) == (".", ["tests/test_gone.py"])
    assert files_in(task / "solution") == ["link", "src/pkg/__init__.py", "swap/b", "tool"]
    result = oracle(local, task)
    assert sorted(name.split("::")[1] for name in verdicts_within(result)) == ["test_files", "test_new", "test_old"]
    assert (result["score"], result.bundle["deleted"][0]["path"]) == (1, "old")


def test_a_project_finds_its_own_metadata_and_version_file(local, tmp_path):
    start = {"pyproject.toml": '[project]\nname = "My.Pkg"\nversion = "2.1"\n'}
    start["pyproject.toml"] += '[tool.setuptools_scm]\nversion_file = "src/pkg/_version.py"\n'
    asks = "import pkg._version\n"
    asks += "from importlib.metadata import version\ndef test_version(): assert version('my-pkg') == '2.1'\n"
    [task] = imported(fixed_repo(tmp_path, start=start | {"tests/test_version.py": asks}))
    assert verdicts_within(oracle(local, task))["tests/test_version.py::test_version"]


@pytest.mark.parametrize(("other", "hidden"), [("tests/test_a.py", "tests/test_a.py"), ("app/a.py", "app/tests.py")])
def test_a_module_named_tests_is_hidden_only_for_lack_of_other_tests(tmp_path, other, hidden):
    repo = tmp_path / "repo"
    commit(repo, {"a": ""})
    commit(repo, {"app/tests.py": "", other: ""})
    assert f"hidden: {hidden};" in proctor("import", "git", repo, "HEAD", "--out", tmp_path / "tasks").stderr


def test_only_libraries_that_are_declared_and_used_are_pinned(tmp_path):
    setup = 'keywords = ["json"]\nEXTRAS = {"tests": ["pytest", "six>=1.15,<1.16"], "lint": ["flake8==6.0.0"]}\n'
    start = {
        "setup.py": setup,
        "requirements-dev.txt": "\ufeffPyYAML == 6.0.1  # why\r\nmock; python_version < '3'\r\nunused\r\n",
        "tests/helpers.py": "import json, os\nimport six\nfrom yaml import load\nimport mock\nimport undeclared\n",
    }
    repo = fixed_repo(tmp_path, start=start)
    write(repo, {"pip/__main__.py": "open('ran', 'w')", "pip/__init__.py": ""})
    [task] = imported(repo, cwd=repo)
    assert tomllib.loads((task / "task.toml").read_text())["environment"]["pip"] == ["pyyaml==6.0.1", "six==1.15.0"]
    assert not (repo / "ran").exists()


def test_a_node_repository_brings_its_runner_and_no_linter(tmp_path):
    package = {
        "scripts": {"test": "tape test/*.js"},
        "dependencies": {"is-number": "^6.0.0", "own": "git+file:///nowhere"},
        "devDependencies": {"tape": "5.7.5", "eslint": "8.0.0"},
    }
    repo = tmp_path / "repo"
    commit(repo, {"package.json": json.dumps(package), "index.js": ""})
    commit(repo, {"index.js": "1", "test/a.js": ""})
    done = proctor("import", "git", repo, "HEAD", "--out", tmp_path / "tasks", "--test", "npm test")
    assert "own is left out" in done.stderr
    config = tomllib.loads(next((tmp_path / "tasks").glob("*/task.toml")).read_text())
    assert config["environment"] == {
        "memory_mb": 2048,
        "packages": ["nodejs"],
        "npm": ["is-number@6.0.0", "tape@5.7.5"],
    }
    assert (config["check"][0]["report"], config["check"][0]["into"]) == ("tap", "test")


def test_flags_choose_the_tests_and_their_line(local, tmp_path):
    repo = tmp_path / "repo"
    commit(repo, {"value": "0"})
    commit(repo, {"value": "1", "checks/it's": "test $(cat value) = 1"})
    [task] = imported(repo, "--hidden", "checks/", "--test", 'sh "checks/it\'s"\n# \\ é')
    assert (oracle(local, task)["score"], local.grade(task, {})["score"]) == (1, 0)


def test_nothing_of_the_repository_runs_and_a_url_does_as_well(tmp_path):
    repo = fixed_repo(tmp_path, start={".gitattributes": "* filter=spy export-ignore"})
    spy = f"touch {tmp_path}/ran; cat"
    for key in ("filter.spy.smudge", "core.fsmonitor", "core.pager", "gpg.program"):
        git(repo, "config", key, spy)
    [task] = imported(repo, env=os.environ | {"GIT_DIR": "/nowhere"})
    proctor("import", "git", f"file://{repo}", "HEAD", "--out", tmp_path / "tasks")
    assert ((tmp_path / "ran").exists(), len(list(task.parent.iterdir()))) == (False, 1)
    (repo / "tests/test_pkg.py").unlink()
    git(repo, "checkout", ".", stdin=subprocess.DEVNULL)
    assert (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    repo = fixed_repo(tmp_path_factory.mktemp("history"))
    git(repo, "tag", "fix")
    for tag, files in {
        "no-tests": {"a": ""},
        "only-tests": {"tests/b.py": ""},
        "js": {"c": "", "c.test.js": ""},
    }.items():
        git(repo, "tag", tag, commit(repo, files))
    blob = git(repo, "rev-parse", "HEAD:a")
    inner = git(repo, "mktree", input=f"100644 blob {blob}\tescaped\n")
    tree = git(repo, "mktree", input=f"040000 tree {inner}\t..\n")
    git(repo, "tag", "hostile", git(repo, "commit-tree", tree, "-p", "HEAD", "-m", "Escape"))
    return repo


@pytest.mark.parametrize(
    ("where", "words", "message"),
    [
        ("absent", ["HEAD"], "no such folder, and not a URL"),
        ("tests", ["HEAD"], "not a git repository, or not its top folder"),
        ("file:///nowhere", ["HEAD"], "git clone failed"),
        ("", ["fix", "abcdef1"], "'abcdef1' names no commit there"),
        ("", ["fix^{tree}"], "names no commit there"),
        ("", ["fix^"], "has no parent"),
        ("", ["fix", "no-tests"], "adds or changes no test file"),
        ("", ["only-tests"], "changes only test files"),
        ("", ["js"], "say with --test how"),
        ("", ["hostile"], "has the path '../escaped'"),
        ("", ["fix", "--pip", "six>=1"], "--pip: 'six>=1' is not a pin"),
        ("", ["fix", "--test", "cd a && python -m pytest"], "python3 and no python"),
        ("", ["fix", "--npm", "tape"], "--npm: 'tape' is not a pin"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(history, tmp_path, where, words, message):
    repo = where if ":" in where else history / where
    done = proctor("import", "git", repo, *words, "--out", tmp_path / "tasks", status=2)
    [line] = [line for line in done.stderr.splitlines() if "cloning" not in line]
    assert (message in line, (tmp_path / "tasks").exists()) == (True, False), line
