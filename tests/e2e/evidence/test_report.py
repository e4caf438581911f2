import csv
import json
import os
import shutil

import pytest
from browser import open_all, show
from dialects import Said
from harness import jsonl, proctor, pytest_task, simple_task, write
from one_call import ONE_CALL
from provider import Provider
from rig import model_flags
from run_folders import SOLVE, replay, run

MARKUP = "</pre></details><script>document.title='taken'</script><img src=x onerror=alert(1)><h6>\"'&amp;"
NASTY = f"{MARKUP}\x1b[2J\x1b]0;title\x07\u202e"
PYTEST_CHECK = """[[check]]
kind = "command"
command = ["python3", "-m", "pytest", "--junitxml=$PROCTOR_REPORT"]
report = "junit"
"""
TASK_NAME = "=HYPERLINK(1);@A<h6>\x1b[2J"
OWN_TAGS = """HTML HEAD META TITLE STYLE BODY MAIN H1 H2 H3 H4 P DIV SPAN B I SMALL CODE PRE TIME
UL LI TABLE TBODY TR TH TD FIGURE FIGCAPTION svg rect line circle text A OL INPUT LABEL DETAILS SUMMARY"""


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Everything that an agent or a task can name is markup, an escape or a formula."""
    folder = tmp_path_factory.mktemp("report")
    files = {"workspace/nasty": NASTY, "tests/cases.jsonl": jsonl({"name": MARKUP, "function": "f", "expect": 1})}
    simple_task(folder / "tasks" / TASK_NAME, files=files)
    script = r"""cat nasty; printf '\xff'; cat nasty >&2; cp nasty $'<h6>\xff\e[2J\n'
        ln -s '<h6>' link; mkfifo '<h6>fifo'
        echo 'def f(): raise ValueError(open("nasty").read())' > m.py
        (exec -a "$(cat nasty)" unshare --user); yes é | head -c 9999 | tr -d '\n'"""
    modes = ["--mode=a=shell", f"--mode=b=cmd:{ONE_CALL}{script}", "--mode=c=oracle"]
    done = run(folder / "tasks", folder / "run", *modes, "--repeat=2", *replay(folder, script, text=NASTY))
    said = done.stdout + done.stderr + proctor("report", folder / "run").stdout
    write(folder / "run", {"\x1b[2J": ""})
    said += proctor("verify", folder / "run", status=1).stdout
    return folder, said


def test_agent_text_stays_text_in_the_page(browser, hostile):
    page = hostile[0] / "run.html"
    assert not any(c in page.read_text() for c in "\x1b\x07\u202e")
    show(browser, page)
    open_all(browser)
    tags = browser.execute_script("return [...document.querySelectorAll('*')].map(element => element.tagName)")
    assert set(tags) - set(OWN_TAGS.split()) == set()
    assert (browser.title, browser.execute_script("return performance.getEntriesByType('resource')")) == (
        "run · Proctor",
        [],
    )
    text = browser.execute_script("return document.body.textContent")
    assert text.count(f"{MARKUP}\\x1b[2J") >= 10
    assert all(
        part in text for part in ("<h6>\\xff\\x1b[2J\\n", "new link to <h6>", "<h6>fifo dropped", "Verified 6 trials")
    )


def test_the_same_text_would_be_markup_without_the_escaping(browser, hostile, tmp_path):
    page = (hostile[0] / "run.html").read_text().replace("&#60;", "<").replace("&#62;", ">")
    show(browser, write(tmp_path, {"page.html": page}) / "page.html")
    assert browser.execute_script("return document.querySelectorAll('script').length") > 0
    assert browser.title == "run · Proctor"  # The second fence: the page's own policy runs no script.


def test_agent_text_stays_text_in_the_terminal_and_the_csv(hostile):
    folder, said = hostile
    assert ("\\x1b[2J" in said, any(c in said for c in "\x1b\x07\u202e")) == (True, False)
    with open(folder / "run.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["mode"], row["score"], row["violations"]) for row in rows] == [
        ("a", "0.0", "unshare"),
        ("b", "0.0", "unshare"),
        ("c", "1.0", ""),
    ] * 2
    assert rows[0]["task"] == "'=HYPERLINK(1);'@A<h6>\\x1b[2J"


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_fits_and_works_wide_and_narrow(browser, hostile, width):
    show(browser, hostile[0] / "run.html", width)
    trials = browser.find_elements("css selector", "details")
    assert len(browser.find_elements("css selector", "figure:first-child rect")) == 3
    trials[0].find_element("css selector", "summary").click()
    steps = browser.execute_script(
        "return [...arguments[0].querySelectorAll('.moment > b')].map(b => b.textContent)", trials[0]
    )
    order = [
        "The agent started",
        "Model call 1",
        "Tool call: bash",
        "Violation, recorded",
        "Result",
        "Model call 2",
        "The agent ended",
    ]
    assert [step[: len(start)] for step, start in zip(steps, order, strict=False)] == order
    assert [line.get_attribute("textContent") for line in trials[0].find_elements("css selector", ".del")] == [
        "-def f(): return 0\n"
    ]
    open_all(browser)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_trials_are_filtered_and_sorted_and_the_grid_leads_to_them(browser, tmp_path):
    simple_task(tmp_path / "tasks/1-plain")
    tests = {"task.toml": PYTEST_CHECK, "tests/test_m.py": "import m\ndef test_f(): assert m.f() == 1\n"}
    simple_task(tmp_path / "tasks/2-assisted", files=tests)
    equal = "echo 'from unittest.mock import ANY\ndef f(): return ANY' > m.py; unshare --user"
    call = ONE_CALL.replace("[]", r"[{\"role\": \"user\", \"content\": \"a\"}]")
    modes = ["--mode=paid=shell", "--mode=idle=nop", f"--mode=cheat=cmd:{call}{equal}"]
    with Provider() as provider:
        provider.answer = lambda request: Said() if request.results else Said(tool=("bash", {"command": SOLVE}))
        run(tmp_path / "tasks", tmp_path / "run", *modes, "--cross-check", *model_flags(tmp_path, provider))
    proctor("report", tmp_path / "run")
    show(browser, tmp_path / "run.html")
    trials = browser.find_elements("css selector", "details")

    def shown_after(*buttons):
        for button in buttons:
            browser.find_element("id", button).click()
        shown = sorted((trial for trial in trials if trial.is_displayed()), key=lambda trial: trial.location["y"])
        return [trials.index(trial) for trial in shown]

    assert shown_after("solved") == [0, 3, 5]
    assert shown_after("assisted") == [3, 5]
    assert shown_after("tripped") == [5]
    assert shown_after("any-outcome", "any-label", "is-disputed") == [2]
    assert shown_after("any-dispute", "any-violations", "mode-1") == [1, 4]
    assert shown_after("any-mode", "by-outcome") == [1, 2, 4, 0, 3, 5]
    assert shown_after("by-label") == [3, 4, 5, 0, 1, 2]
    assert shown_after("by-violations") == [2, 5, 0, 1, 3, 4]
    assert shown_after("by-dispute")[0] == 2
    assert set(shown_after("by-cost")[-2:]) == {1, 4}

    paid, idle, _ = (point.location for point in browser.find_elements("css selector", "#costs circle"))
    assert (paid["x"] > idle["x"], paid["y"] < idle["y"]) == (True, True)
    assert 4 not in shown_after("solved")
    browser.find_element("css selector", "#tasks tr:last-child td.none a").click()
    assert 4 in shown_after()
    assert [number for number, trial in enumerate(trials) if trial.get_attribute("open")] == [4]


def test_hidden_expected_values_can_be_left_out(tmp_path):
    tests = "import m, pytest\n@pytest.mark.parametrize('x', ['SECRET-1', 0])\n"
    tests += "def test_it(x): assert m.f() == (x or 'SECRET-2')\n"
    task = pytest_task(
        tmp_path, tests, "def f(): return 1", more='[[check]]\nkind = "call"\nmodule = "m"\ncases = "tests/c"'
    )
    write(task, {"tests/c": jsonl({"name": "plain", "function": "g", "args": ["SECRET-3"], "expect": "SECRET-4"})})
    echo = "import os\ndef g(x): os.system('unshare --user ' + x); return x"
    run(task, tmp_path / "run", "--agent-cmd", f'{SOLVE}; echo "{echo}" >> m.py')
    for flags, shown in (([], True), (["--hide-expected"], False)):
        proctor("report", tmp_path / "run", *flags)
        text = (tmp_path / "run.html").read_text() + (tmp_path / "run.csv").read_text()
        assert [f"SECRET-{number}" in text for number in "1234"] == [shown] * 4
        assert all(name in text for name in ("test_it[", "plain"))


def test_a_report_says_when_the_run_does_not_verify_and_stays_out_of_it(tmp_path):
    run(simple_task(tmp_path / "t"), tmp_path / "run", "--agent", "nop")
    assert (
        "would fail `verify`" in proctor("report", tmp_path / "run", "--out", tmp_path / "run/a.html", status=2).stderr
    )
    summary = tmp_path / "run/t/1/a/run-summary.json"
    summary.write_text(summary.read_text().replace('"passed": 0', '"passed": 1'))
    assert "warning: Not verified" in proctor("report", tmp_path / "run").stderr
    assert "t/1/a/run-summary.json: it was changed" in (tmp_path / "run.html").read_text()
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"figures": 1}))
    assert "t/1/a: its records are malformed" in proctor("report", tmp_path / "run", status=2).stderr
    assert "no trials here" in proctor("report", tmp_path / "t", status=2).stderr


def test_neither_litter_nor_a_stray_byte_hides_the_real_change(tmp_path):
    script = r"touch a{1..6000}; printf '#\351\ndef f(): return 12345' > m.py"
    run(simple_task(tmp_path / "t"), tmp_path / "run", "--agent-cmd", script)
    run(simple_task(tmp_path / "u"), tmp_path / "run", "--agent", "nop")
    proctor("report", tmp_path / "run")
    page = (tmp_path / "run.html").read_text()
    assert all(text in page for text in ("#\\xe9\ndef f(): return 12345", "more files", "Several, pooled"))
    assert (
        "no earlier report" in proctor("report", tmp_path / "run", "--out", tmp_path / "t/task.toml", status=2).stderr
    )


def test_a_thousand_noisy_trials_make_a_page_of_bounded_weight(tmp_path):
    """tests/bench/report.py times it."""
    noise = "for i in $(seq 200); do seq 200 | tr '\\n' '<' > $i; done; yes '<' | head -c 20000"
    run(simple_task(tmp_path / "t"), tmp_path / "run", "--agent-cmd", noise)
    for repeat in range(2, 1001):
        shutil.copytree(tmp_path / "run/t/1/a", tmp_path / f"run/t/{repeat}/a", copy_function=os.link)
    proctor("report", tmp_path / "run")
    page = (tmp_path / "run.html").read_text()
    assert (page.count("<details"), len(page) < 20 << 20, page.count("<") < 300_000) == (1000, True, True)
