import re
import subprocess
import sys
import tomllib

from harness import ROOT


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
