import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from harness import BIN, ROOT, proctor, write
from pages import follow

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def source(pattern):
    return "".join(path.read_text() for path in (ROOT / "tests").rglob(pattern))


def test_the_threat_model_names_real_tests_and_every_guard_test():
    named = set(re.findall(r"`([A-Z]\w+\.[A-Z]\w+|test_\w+)`", (ROOT / "docs/threat-model.md").read_text()))

    def cpp_tests(text):
        return {f"{suite}.{name}" for suite, name in re.findall(r"^TEST(?:_F)?\((\w+), (\w+)\)", text, re.MULTILINE)}

    existing = cpp_tests(source("*_test.cc")) | set(re.findall(r"^def (test_\w+)", source("test_*.py"), re.MULTILINE))
    assert named - existing - {"test_name"} == {"Suite.Name"}
    assert cpp_tests(source("guards/*_test.cc")) - named == set()


def test_ci_runs_every_test_that_the_threat_model_names():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/threat-model.md").read_text())) - {"test_name"}
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--collect-only", "-p", "no:cacheprovider", "-m", "not slow"]
    listing = subprocess.check_output([*command, "tests/bridge", "tests/e2e", "tests/cheats"], cwd=ROOT, text=True)
    assert named - set(re.findall(r"::(test_\w+)", listing)) == set()


def test_the_walk_through_names_real_files_and_what_is_in_them():
    walk = (ROOT / "docs/architecture.md").read_text().split("## One trial")[1].split("\n## ")[0]
    places = re.findall(r"`([\w:]+)`\s+(?:in\s+|\()`([\w/.-]+\.cc)`", walk)
    assert len(places) >= 10
    assert [(name, path) for name, path in places if f"{name}(" not in (ROOT / path).read_text()] == []
    assert [path for path in re.findall(r"`([\w-]+/[\w/.-]*)`", walk) if not (ROOT / path).exists()] == []


def test_no_shipped_price_is_zero():
    """Only the user may say that a model is free."""
    models = tomllib.loads((ROOT / "policies/relay/prices.toml").read_text())["models"].values()
    assert (
        min(
            rates[key] for model in models for rates in (model, model.get("long", model)) for key in ("input", "output")
        )
        > 0
    )


@pytest.mark.vm
@pytest.mark.parametrize(("page", "blocks"), [("README.md", 3), ("docs/tutorial.md", 10)])
def test_the_commands_of_a_page_work_and_print_what_it_shows(tmp_path, page, blocks):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert follow(ROOT / page, cwd=tmp_path, env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}) == blocks


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def broken_links(page):
    def anchors(target):
        headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_every_link_leads_somewhere(tmp_path):
    assert {page.name: links for page in PAGES if (links := broken_links(page))} == {}
    page = write(tmp_path, {"a.md": "# A `b`\n[fine](a.md#a-b) [file](b.md) [heading](#c)"}) / "a.md"
    assert broken_links(page) == ["b.md", "#c"]


def test_the_readme_lists_every_page_and_the_manual_every_command():
    listed = (ROOT / "README.md").read_text().split("## Documentation")[1]
    assert [page.name for page in PAGES if f"({page.relative_to(ROOT)})" not in listed] == ["README.md"]
    commands = re.findall(r"^  (\w+)  ", proctor("--help").stdout, re.MULTILINE)
    manual = (ROOT / "docs/cli.md").read_text()
    assert "init" in commands
    assert [name for name in commands if not re.search(rf"(`|proctor ){name}\b", manual)] == []


def test_init_writes_a_task_that_validates_and_overwrites_nothing(tmp_path):
    assert "proctor validate first-task" in proctor("init", cwd=tmp_path).stdout
    said = proctor("validate", "first-task", "--backend=local", cwd=tmp_path).stdout
    assert said.split()[-4:] == ["first-task", "4/4", "1/4", "ok"]
    write(tmp_path, {"first-task/instruction.md": "mine"})
    assert "exists already" in proctor("init", cwd=tmp_path, status=2).stderr
    assert (tmp_path / "first-task/instruction.md").read_text() == "mine"
    assert "proctor validate 'a/é b'" in proctor("init", "a/é b", cwd=tmp_path).stdout
