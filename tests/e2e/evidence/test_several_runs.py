"""`proctor report RUN...`. The intervals are computed again here, by other means than Proctor's."""

import csv
import json
import math
import re
import shutil
from statistics import NormalDist, mean, variance

import pytest
from browser import show
from harness import ROOT, jsonl, proctor, simple_task, write
from run_folders import SOLVE, files_in, replay, run

SAMPLE = ROOT / "tests/formats/1"
CASES = 50
NASTY = "<h6>\x1b[2J"
RELEASED_COLUMNS = """task repeat mode agent model status agent_end score passed total isolation grading started_at
seconds tests_passed tests mutants_killed mutants turns agent_sec tool_output_bytes input_tokens output_tokens micro_usd
violations"""
# How many cases each repeat passes.
OLD = {"p": [10, 20, 33], "q": [30], "r": [5, 8], "s": [50, 40], "edited": [1], "retired": [50]}
NEW = {"p": [31], "q": [28, 44, 36, 41], "r": [6, 7], "s": [50], "edited": [50], NASTY: [0]}


def t_quantile(freedom):
    """Walks up Student's density until 47.5% lies between 0 and there."""
    scale = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom * math.pi)
    step, area, x = 1e-4, 0, 0
    while area < 0.475:
        area += step * scale * (1 + (x + step / 2) ** 2 / freedom) ** (-(freedom + 1) / 2)
        x += step
    return x


def student(values):
    half = t_quantile(len(values) - 1) * math.sqrt(variance(values) / len(values))
    return [mean(values), mean(values) - half, mean(values) + half]


def welch(values, baseline):
    a, b = (variance(sample) / len(sample) for sample in (values, baseline))
    half = t_quantile((a + b) ** 2 / (a**2 / (len(values) - 1) + b**2 / (len(baseline) - 1))) * math.sqrt(a + b)
    return [mean(values) - mean(baseline) + offset for offset in (0, -half, half)]


def wilson(shares):
    """Every proportion that the score test does not reject."""
    limit = NormalDist().inv_cdf(0.975) ** 2 / len(shares)
    kept = [p for p in (i / 10_000 for i in range(10_001)) if (mean(shares) - p) ** 2 <= limit * p * (1 - p)]
    return [mean(shares), kept[0], kept[-1]]


def numbers(cell):
    return [float(number) for number in re.findall(r"-?[\d.]+\d", cell)]


def printed_rows(text):
    """Each line of the terminal's tables, by its first cell."""
    return {cells[0]: cells[1:] for cells in (re.split(r"  +", line) for line in text.splitlines())}


def csv_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def graded(folder, passes, *flags):
    """Makes folder/run, in which each task has as many repeats, with such scores, as `passes` says."""
    cases = jsonl(*({"name": str(i), "function": "f", "args": [i], "expect": True} for i in range(CASES)))
    for name in passes:
        files = {"tests/cases.jsonl": cases, "instruction.md": folder.name if name == "edited" else "Count."}
        simple_task(folder / "tasks" / name, '[agent]\nwritable = ["m.py"]', files)
    samples = [{"task_id": name, "solution": f"def f(i): return i < {n}"} for name in passes for n in passes[name]]
    write(folder, {"samples.jsonl": jsonl(*samples)})
    flags = ["--completions", folder / "samples.jsonl", "--backend", "local", "--out", folder / "run", *flags]
    proctor("grade", folder / "tasks", *flags)
    return folder / "run"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    new = graded(folder / "new", {name: NEW[name] for name in NEW if name != NASTY}, "--time-scale", "2")
    run(simple_task(folder / NASTY), new, "--agent", "nop")  # No completion can name it.
    return folder, proctor("report", graded(folder / "old", OLD), new).stdout


def page_rows(browser, table):
    script = "return [...document.getElementById(arguments[0]).rows].map(r => [...r.cells].map(c => c.textContent))"
    return {cells[0]: cells[1:] for cells in browser.execute_script(script, table)}


def test_the_quantiles_here_are_those_of_the_tables():
    assert [t_quantile(freedom) for freedom in (2, 3, 10)] == pytest.approx([4.3027, 3.1824, 2.2281], abs=1e-3)


def test_each_task_counts_once_however_many_repeats_each_run_has(pair):
    rows = printed_rows(pair[1])
    assert rows["MEAN OF A TRIAL"] == ["old/run/a", "new/run/a", "new/run/a - old/run/a"]
    old, new, difference = map(numbers, rows["Tests passed"])
    assert old == pytest.approx(student([mean(repeats) for repeats in OLD.values()]), abs=0.051)
    assert new == pytest.approx(student([mean(repeats) for repeats in NEW.values()]), abs=0.051)
    assert difference == pytest.approx(student([mean(NEW[name]) - mean(OLD[name]) for name in "pqrs"]), abs=0.051)
    solved = [mean(n == CASES for n in repeats) for repeats in OLD.values()]
    assert numbers(rows["Solved"][0]) == pytest.approx(wilson(solved), abs=0.0051)
    assert (rows["Tasks"], rows["Trials"]) == (["6", "6"], ["10", "10"])


def test_the_repeats_of_one_task_in_two_runs_are_independent_samples(pair, tmp_path):
    only = [2, 40, 49, 45, 47]
    said = proctor("report", pair[0] / "old/run", graded(tmp_path, {"p": only}), "--out", tmp_path / "page.html").stdout
    assert numbers(printed_rows(said)["Tests passed"][2]) == pytest.approx(welch(only, OLD["p"]), abs=0.051)
    assert "about that task alone, and take the repeats of the two runs as independent" in said


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_has_the_same_figures_and_says_what_they_rest_on(browser, pair, width):
    folder, said = pair
    show(browser, folder / "old/old-run-vs-new-run.html", width)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert page_rows(browser, "means")["Score"] == printed_rows(said)["Score"]
    notes = browser.find_element("css selector", ".pair").text.splitlines()
    assert notes == [
        "new/run/a against old/run/a",
        f"Score, on 4 tasks in common: 0.62 against 0.51, a difference of {printed_rows(said)['Score'][2]}. "
        "It is higher on 3, lower on 0 and the same on 1.",
        "Left out, 1 task with different content: edited",
        "Left out, 1 task missing from new/run/a: retired",
        "Left out, 1 task missing from old/run/a: <h6>\\x1b[2J",
        "The time scale differs: 2.0 against 1.0.",
    ]
    assert (all(note in said for note in notes), "\x1b" in said, browser.find_elements("tag name", "h6")) == (
        True,
        False,
        [],
    )
    tasks = page_rows(browser, "tasks")
    assert (tasks["p"], tasks["retired"]) == (["0.42 (3)", "0.62 (1)"], ["1.00 (1)", "-"])
    assert sorted(tasks[name] for name in tasks if "edited content" in name) == [["-", "1.00 (1)"], ["0.02 (1)", "-"]]
    trials = browser.execute_script(
        "return [...document.querySelectorAll('summary')].map(s => [0, 1, 2].map(i => s.children[i].textContent))"
    )
    assert [trial[1:] for trial in trials if trial[0] == "s"] == [
        ["1", "old/run/a"],
        ["1", "new/run/a"],
        ["2", "old/run/a"],
    ]


def test_the_csv_keeps_its_released_columns_in_their_places(pair):
    added = ["model_error", "error", "agent_status", "unguarded_score", "earlier_errors"]
    rows = csv_rows(pair[0] / "old/old-run-vs-new-run.csv")
    assert list(rows[0]) == [*RELEASED_COLUMNS.split(), "run", "verified", "task_sha256", "counted", *added]
    assert [(row["run"], row["mode"], row["verified"], row["counted"]) for row in rows] == [
        (name, "a", "true", "true") for name in ("old/run", "new/run") for _ in range(10)
    ]
    assert [len({row["task_sha256"] for row in rows if row["task"] == name}) for name in ("p", "edited")] == [1, 2]
    proctor("report", "run/", cwd=pair[0] / "new")
    assert list(csv_rows(pair[0] / "new/run.csv")[0]) == [*RELEASED_COLUMNS.split(), "verified", *added]
    assert "<title>run · Proctor" in (pair[0] / "new/run.html").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["old/run", "new/run", "new/../old/run/"], "new/../old/run/: it is the same run as old/run"),
        (["old/run", "latest"], "latest: it is the same run as old/run"),
        (["old/run", "gone"], "gone: no such run folder"),
        (["old/run", "new/tasks"], "new/tasks: no trials here"),
        (["old/run", "new/run", "--out", "new/run/p/x.html"], "a file in the run folder new/run would fail"),
        (["new/run", "old/run", "--csv", "latest/x.csv"], "a file in the run folder old/run would fail"),
        (["old/run", "new/run", "--pubkey", "gone.pub"], "gone.pub"),
        (["old/run", "n" * 200], "name the page with --out"),
    ],
)
def test_bad_input_gets_one_message_and_nothing_is_written(pair, words, cause):
    folder = pair[0]
    if not (folder / "latest").exists():
        (folder / "latest").symlink_to("old/run")
        (folder / ("n" * 200)).mkdir()
    before = files_in(folder)
    done = proctor("report", *words, cwd=folder, status=2)
    assert (cause in done.stderr, done.stderr.count("\n"), done.stdout, files_in(folder)) == (True, 1, "", before)


def test_a_copy_is_called_one_and_a_changed_run_does_not_taint_the_other(pair, tmp_path):
    copy = shutil.copytree(pair[0] / "old/run", tmp_path / "copy")
    write(copy, {"stray": ""})
    done = proctor("report", copy, pair[0] / "old/run")
    assert ("run is a copy of" in done.stderr, "warning: copy: Not verified" in done.stderr) == (True, True)
    signatures = re.findall(
        r'"signature (\w+)">(\w+): (Not verified|Verified)', (tmp_path / "copy-vs-run.html").read_text()
    )
    assert signatures == [("bad", "copy", "Not verified"), ("good", "run", "Verified")]
    assert {(row["run"], row["verified"]) for row in csv_rows(tmp_path / "copy-vs-run.csv")} == {
        ("copy", "false"),
        ("run", "true"),
    }


def test_released_evidence_stands_beside_new_runs_each_with_its_own_key(tmp_path):
    proctor("keygen", "--out", tmp_path / "key")
    run(SAMPLE / "task", tmp_path / "mine", "--agent", "oracle")
    run(SAMPLE / "task", tmp_path / "theirs", "--agent", "nop", "--signing-key", tmp_path / "key")
    runs = [SAMPLE / "run", tmp_path / "mine", tmp_path / "theirs", "--out", tmp_path / "page.html"]
    keys = ["--pubkey", tmp_path / "key.pub", "--pubkey", SAMPLE / "signer.pub"]
    done = proctor("report", *keys, *runs)
    signers = dict(re.findall(r"(\w+): Verified .* with the key (\w+)", done.stdout))
    assert (list(signers), len(set(signers.values())), done.stderr) == (["run", "mine", "theirs"], 3, "")
    rows = printed_rows(done.stdout)
    assert (rows["run/b"], rows["mine/a"]) == (["replay/turns.jsonl", "shell"], ["-", "oracle"])
    assert rows["Score"][-3:] == ["+1.00", "+1.00", "0.00"]
    assert all(text in done.stdout for text in ("missing from mine/a: other", "namespaces against shared-vm"))
    warnings = proctor("report", *keys[2:], *runs).stderr
    assert re.fullmatch(r"proctor: warning: theirs: Not verified.*name their key with --pubkey.\n", warnings)
    # Of a single run, --pubkey demands that signer.
    assert "Not verified" in proctor("report", tmp_path / "mine", *keys[:2]).stderr


def test_models_are_shown_and_other_terms_are_named_only_where_they_differ(browser, tmp_path):
    for name in "xy":
        simple_task(tmp_path / "tasks" / name)
    write(tmp_path, {"tight.json": '{"extends": "agent", "limits": {"memory_mb": 99}}'})
    for name, line, flags in (
        ("weak", "true", []),
        ("strong", SOLVE, []),
        ("poor", "true", ["--trial-budget-usd", "0.1", "--budget-usd", "1", "--policy", tmp_path / "tight.json"]),
    ):
        replay(tmp_path, line)
        script = (tmp_path / "turns.jsonl").rename(tmp_path / f"{name}.jsonl")
        run(tmp_path / "tasks", tmp_path / name, "--agent", "shell", "--model", f"replay/{script}", *flags)
    proctor("report", "weak", "strong", "poor", cwd=tmp_path)
    show(browser, tmp_path / "weak-vs-strong-vs-poor.html")
    shown = [[f"replay/{tmp_path}/{name}.jsonl answered by replay", "shell"] for name in ("weak", "strong")]
    assert [page_rows(browser, "modes")[column][:2] for column in ("weak/a", "strong/a")] == shown
    strong, poor = (
        [item.text for item in notes.find_elements("tag name", "li")]
        for notes in browser.find_elements("css selector", ".pair")
    )
    assert (strong, poor[:2]) == (
        [],
        ["A trial's budget differs: $0.10 against $0.50.", "The agent's limit memory_mb differs: 99 against 1024."],
    )
    assert [note.split(":")[0] for note in poor[2:]] == ["The agent's policy differs"]

    models = [f"--model=replay/{tmp_path}/weak.jsonl", f"--mode-model=b=replay/{tmp_path}/strong.jsonl"]
    run(tmp_path / "tasks/x", tmp_path / "one", "--mode=a=shell", "--mode=b=shell", *models)
    proctor("report", tmp_path / "one")
    show(browser, tmp_path / "one.html")
    assert [page_rows(browser, "modes")[column][:2] for column in "ab"] == shown


def test_releases_of_one_model_and_of_one_agent_are_told_apart(tmp_path):
    for month in ("may", "june"):
        trial = shutil.copytree(SAMPLE / "run", tmp_path / month) / "task/1/b"
        for name, more in (("usage", {"answered_by": [f"<h6>{month}"]}), ("run-summary", {"agent_version": month})):
            write(trial, {f"{name}.json": json.dumps(json.loads((trial / f"{name}.json").read_text()) | more)})
        for folder in ("other", "task/1/a"):
            shutil.rmtree(tmp_path / month / folder)
    said = proctor("report", "may", "june", cwd=tmp_path).stdout
    assert "What answered for replay/turns.jsonl differs: <h6>june against <h6>may." in said
    assert [printed_rows(said)[column][1] for column in ("may/b", "june/b")] == ["shell may", "shell june"]
    page = (tmp_path / "may-vs-june.html").read_text()
    assert ("<small>answered by &#60;h6&#62;may" in page, "<h6>" in page) == (True, False)


def test_a_task_whose_machine_never_started_is_left_out_of_the_pair(pair, tmp_path):
    copy = shutil.copytree(pair[0] / "new/run", tmp_path / "run")
    record = json.loads((copy / "p/1/a/run-summary.json").read_text())
    record["figures"]["counted"] = False
    write(copy, {"p/1/a/run-summary.json": json.dumps(record | {"status": "error"})})
    said = proctor("report", pair[0] / "old/run", copy, "--out", tmp_path / "page.html").stdout
    assert "Left out, 1 task whose machine did not start for both: p\n" in said
    expected = student([mean(NEW[name]) - mean(OLD[name]) for name in "qrs"])
    assert numbers(printed_rows(said)["Tests passed"][2]) == pytest.approx(expected, abs=0.051)


def test_the_assisted_label_stands_with_the_score_and_each_label_has_its_mean(browser, tmp_path):
    """The tests of "open" run beside the mutant, and can read it. A halted trial of it has no label of its own."""
    simple_task(tmp_path / "tasks/closed")
    check = '[[check]]\nkind = "mutants"\nfiles = ["t.sh"]\nmutants = "mutants"\ncommand = ["sh", "t.sh"]\n'
    files = {"task.toml": check, "workspace/m": "", "solution/m": "right", "mutants/one/m": "wrong"}
    write(tmp_path / "tasks/open", files)
    halt = ["--policy", ROOT / "examples/policies/red-team.json"]
    test = "echo 'grep -q right m' > t.sh"
    modes = [f"--mode=a=cmd:{test}", f"--mode=b=cmd:{SOLVE}; [ ! -e m ] || cat /tests/cases.jsonl"]
    rows = printed_rows(run(tmp_path / "tasks", tmp_path / "both", *modes, *halt).stdout)
    assert rows["Halted"] == ["0", "1"]
    expected = {"Score, separated": ["0.00", "1.00", "+1.00"], "Score, candidate-assisted": ["1.00", "0.00", "-1.00"]}
    assert (expected.items() <= rows.items(), "Score" in rows) == (True, False)

    proctor("report", tmp_path / "both")
    show(browser, tmp_path / "both.html")
    means = page_rows(browser, "means")
    assert (expected.items() <= means.items(), numbers(means["Score, partly candidate-assisted"][0])[0]) == (True, 0.5)
    assert list(page_rows(browser, "tasks"))[1:] == ["closed", "open candidate-assisted"]
    captions = [caption.text for caption in browser.find_elements("tag name", "figcaption")]
    assert captions[:6] == list(means)[1:7]
    marks = "return [...document.querySelectorAll('.verdict')].map(v => getComputedStyle(v, '::after').content)"
    assert browser.execute_script(marks) == ["none", "none", '"candidate-assisted"', "none"]

    run(tmp_path / "tasks/open", tmp_path / "only", "--agent-cmd", test)
    rows = printed_rows(proctor("report", tmp_path / "only").stdout)
    assert [title for title in rows if title.startswith("Score")] == ["Score, candidate-assisted"]
