"""The `command` check with Node, with make, and with reports that the submission writes itself."""

import json
import subprocess
import time

import pytest
from commands import command_task, oracle, put_back, reasons
from harness import BIN, Result, descendants, read_if_there

NODE_FILES = {
    "workspace/slug.js": "exports.slug = (text) => text;\n",
    "solution/slug.js": "exports.slug = (text) => text.toLowerCase();\n",
    "tests/a.test.js": """
const { describe, it } = require("node:test");
const assert = require("node:assert");
const { slug } = require("../slug.js");
describe("slug", () => {
  it("keeps #1", () => assert.equal(slug("a"), "a"));
  it("lowers", () => assert.equal(slug("A"), "a"));
  it.skip("later", () => {});
});
""",
    "tests/b.test.js": 'require("node:test")("alone", () => {});\n',
}
NODE_REPORTS = {
    "tap": ["--test-reporter=tap"],
    "junit": ["--test-reporter=junit", "--test-reporter-destination=$PROCTOR_REPORT"],
}


@pytest.mark.parametrize("report", NODE_REPORTS)
def test_nodes_own_runner(local, tmp_path, report):
    command = ["node", "--test", *NODE_REPORTS[report], "tests/a.test.js", "tests/b.test.js"]
    task = command_task(tmp_path, NODE_FILES, command, report)
    assert oracle(local, task)["score"] == 1
    idle = local.grade(task, {"package.json": '{"type": "module"}', "node_modules/x/index.js": ""})
    assert {name.split(" > ")[-1]: passed for name, passed in idle.verdicts.items()} == {
        "keeps #1": True,
        "lowers": False,
        "alone": True,
    }
    assert (list(put_back(idle)), idle["violations"]) == (["node_modules", "package.json"], [])
    for broken in ("syntax error (", "process.exit(0)", "console.log('ok 1 - slug > lowers'); process.exit(0)"):
        assert local.grade(task, {"slug.js": broken})["passed"] == 1


C_TEST = """
#include <stdio.h>
#include <string.h>
const char* word(void);
int main(void) { printf("1..1\\n%sok 1 - word\\n", strcmp(word(), "right") ? "not " : ""); }
"""
MAKEFILE = "check: t\n\t@./t\nt: word.c tests/t.c\n\t@cc -I. -o t word.c tests/t.c\n"
C_FILES = {
    "workspace/Makefile": MAKEFILE,
    "workspace/word.c": 'const char* word(void) { return "wrong"; }\n',
    "solution/word.c": 'const char* word(void) { return "right"; }\n',
    "tests/t.c": C_TEST,
}
FORGED = "echo ok 1 - word"


@pytest.mark.parametrize(
    ("line", "path"),
    [
        (f"printf 'check:\\n\\t{FORGED}\\n' > Makefile", "Makefile"),
        (f"printf 'check:\\n\\t{FORGED}\\n' > GNUmakefile", "GNUmakefile"),
        (f"printf '#!/bin/sh\\n{FORGED}\\n' > t; chmod +x t", "t"),
        ("echo '#define strcmp(a, b) 0' > string.h", "string.h"),
    ],
)
def test_what_steers_make_is_put_back(local, tmp_path, line, path):
    task = command_task(tmp_path, C_FILES, ["make", "check"], "tap")
    result = local.run(task, line)
    assert (result.verdicts, list(put_back(result))) == ({"word": False}, [path])
    # With the guard lifted. Files get no times, so make is told that the planted program is up to date.
    command = ["make", "check", *(["--old-file=t"] if path == "t" else [])]
    lifted = command_task(tmp_path / "lifted", C_FILES, ["sh", "-c", f"{' '.join(command)} || make check"], "tap")
    with open(lifted / "task.toml", "a") as toml:
        toml.write(f'keep = ["{path}"]\n')
    assert local.run(lifted, line)["score"] == 1


def test_an_honest_agents_stale_build_is_not_graded(local, tmp_path):
    files = C_FILES | {"workspace/tests/t.c": "int main(void) {}\n"}
    task = command_task(tmp_path, files, ["make", "check"], "tap")
    result = local.run(task, "sed -i s/wrong/right/ word.c; make check")
    assert (result["score"], put_back(result)) == (1, {"t": "the command makes it"})


def printing_task(folder, report, right, more=""):
    """The submission's own script is the test runner."""
    line = "bash emit" + (' > "$PROCTOR_REPORT"' if report == "junit" else "")
    files = {"workspace/emit": "", "solution/emit": right}
    return command_task(folder, files, ["sh", "-c", line], report, more, head="[environment]\nstorage_mb = 400")


TWO = '<testsuite><testcase name="a"/><testcase name="b"/></testsuite>'
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BAD_REPORTS = {
    "cut": (f"echo '{TWO[:-5]}'", "cannot be read: line 1"),
    "garbage": ("head -c 9999 /dev/urandom", "cannot be read"),
    "empty": ("true", "cannot be read: line 1: no element found"),
    "absent": ("rm $PROCTOR_REPORT", "not in the report"),
    "fifo": ("rm $PROCTOR_REPORT; mkfifo $PROCTOR_REPORT", "not in the report"),
    "entities": (f"""echo '<!DOCTYPE a [<!ENTITY e0 "x">{LAUGHS}]><a>&e9;{TWO}</a>'""", "it has a DOCTYPE"),
    "deep": (f"yes '<a>' | head -n 99999; echo '{TWO}'", "nested too deeply"),
    "long-tag": ("""printf '<a b="'; head -c 50M /dev/zero | tr '\\0' x""", "a tag is too large"),
    "huge": (f"echo '{TWO}'; head -c 300M /dev/zero | tr '\\0' ' '", "larger than 256 MiB"),
    "hides-a-failure": (f"echo '{TWO}'; exit 1", "the report shows no failure, but the command exited with status 1"),
}


@pytest.mark.parametrize("name", BAD_REPORTS)
def test_a_bad_report_fails_its_cases_and_is_no_error(local, tmp_path, name):
    line, reason = BAD_REPORTS[name]
    result = local.grade(printing_task(tmp_path, "junit", f"echo '{TWO}'"), {"emit": line})
    assert (result["status"], result["passed"], result["total"]) == ("graded", 0, 2)
    assert reason in reasons(result)["a"]


@pytest.mark.parametrize(
    ("line", "verdicts"),
    [
        (r"printf '\xef\xbb\xbfok 1 - a\r\n\r\nok 2 - b\r\nok 3 - b'", [True, True, True]),
        ("echo ok a; echo ok b; exit 1", [True, True, False]),
        ("echo ok a; echo 'ok b # SKIP'; echo 'ok b # todo'", [True, False, False]),
        ("echo ok a; echo ok b; echo ok b; echo not ok a", [False, True, True]),
        ("echo ok a; echo Bail out!; echo ok b", [True, False, False]),
        ("echo ok a; sleep 0.7; echo ok b; sleep 0.7; echo ok c; sleep 0.7; echo ok b", [True, True, True]),
        ("echo ok a; sleep 600", [True, False, False]),
        ("echo ok a; while sleep 0.001; do echo ok c; done", [True, False, False]),
    ],
)
def test_tap(local, tmp_path, line, verdicts):
    task = printing_task(tmp_path, "tap", "echo ok a; echo ok b; echo ok b", "timeout_sec = 1")
    assert local.grade(task, {"emit": line}).verdicts == dict(zip(["a", "b", "b (2)"], verdicts, strict=True))


def test_endless_tap_fails_every_case(local, tmp_path):
    result = local.grade(printing_task(tmp_path, "tap", "echo ok a"), {"emit": "echo ok a; cat /dev/zero"})
    assert reasons(result) == {"a": "the report cannot be read: it is larger than 256 MiB"}


def test_report_exit_is_one_case(local, tmp_path):
    task = printing_task(tmp_path, "exit", "true")
    assert oracle(local, task).verdicts == {"sh -c bash emit": True}
    assert reasons(local.grade(task, {"emit": "exit 3"})) == {"sh -c bash emit": "the command exited with status 3"}


@pytest.mark.parametrize("as_one", ["true", "false"])
def test_100000_cases_are_graded_in_under_128_mib(tmp_path, as_one):
    """All but one fail, each with a long message. The figure is the sum of the peaks of our processes."""
    case = '<testcase classname="tests.test_module.TestSomething" name="test_a_long_name[%s]">%s</testcase>'
    failure = f'<failure message="{"m" * 300}">log</failure>'

    def emit(rest):
        return f"printf '<testsuite>{case % (0, '')}'; printf '{case % ('%s', rest)}' $(seq 99999); echo '</testsuite>'"

    task = printing_task(tmp_path, "junit", emit(""), f"as_one = {as_one}")
    (task / "workspace/emit").write_text(emit(failure))
    command = [BIN / "proctor", "run", task, "--backend", "local", "--agent", "nop", "--json"]
    peaks = {}
    with subprocess.Popen([*command, "--out", tmp_path / "run"], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            for pid in [process.pid, *descendants(process.pid)]:
                status = read_if_there(f"/proc/{pid}/status")
                if status.startswith("Name:\tproctor") and "VmHWM:" in status:
                    name = status.split()[1]
                    peaks[name] = max(peaks.get(name, 0), int(status.split("VmHWM:")[1].split()[0]) >> 10)
            time.sleep(0.02)
        result = Result(json.loads(process.stdout.read()))
    print(peaks)
    assert (result["passed"], result["total"]) == ((0, 1) if as_one == "true" else (1, 100_000))
    assert {"proctor", "proctord", "proctor-scorer"} <= set(peaks)
    assert sum(peaks.values()) < 128
