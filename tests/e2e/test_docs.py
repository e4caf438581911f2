import re
import tomllib

from harness import ROOT


def source(pattern):
    return "".join(path.read_text() for path in (ROOT / "tests").rglob(pattern))


def test_the_threat_model_names_real_tests_and_every_guard_test():
    named = set(re.findall(r"`([A-Z]\w+\.[A-Z]\w+|test_\w+)`", (ROOT / "docs/threat-model.md").read_text()))

    def cpp_tests(text):
        return {f"{suite}.{name}" for suite, name in re.findall(r"^TEST(?:_F)?\((\w+), (\w+)\)", text, re.MULTILINE)}

    existing = cpp_tests(source("*_test.cc")) | set(re.findall(r"^def (test_\w+)", source("test_*.py"), re.MULTILINE))
    assert named - existing == {"Suite.Name", "test_name"}
    assert cpp_tests(source("guards/*_test.cc")) - named == set()


def test_no_shipped_price_is_zero():
    """Only the user may say that a model is free."""
    models = tomllib.loads((ROOT / "policies/relay/prices.toml").read_text())["models"].values()
    assert (
        min(
            rates[key] for model in models for rates in (model, model.get("long", model)) for key in ("input", "output")
        )
        > 0
    )
