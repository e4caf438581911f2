"""What the bridge uses in place of the modules that are slow to load, against those modules."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import proctor_json
import pytest
from proctor_bridge import files

ROOT = Path(__file__).parents[2]
SLOW = {"collections", "enum", "functools", "json", "re", "threading", "typing"}


def any_json(dice, depth=3):
    if depth and dice.random() < 0.5:
        items = [any_json(dice, depth - 1) for _ in range(dice.randrange(4))]
        return items if dice.random() < 0.5 else {str(item): item for item in items}
    text = "".join(dice.choices('a"\\\n\0é\ud800😀', k=3))
    return dice.choice([None, True, False, dice.getrandbits(70), dice.uniform(-9, 9), 1e300, float("-inf"), text])


def outcome(decode, text):
    try:
        return repr(decode(text))
    except ValueError:
        return "refused"


def test_json_is_written_and_read_as_the_json_module_does():
    dice = random.Random(1)
    for _ in range(2000):
        value = any_json(dice)
        text = proctor_json.encode(value)
        assert text == json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        at = dice.randint(1, len(text))
        for line in (text + "\n", text[:at] + dice.choice(["", *'[]{}",:\\ \n0eN']) + text[at + 1 :]):
            assert outcome(proctor_json.Decoder().decode, line) == outcome(json.loads, line)
    with pytest.raises(TypeError):
        proctor_json.encode({1})


def run_bare(code):
    path = os.pathsep.join(str(ROOT / folder) for folder in ("bridge", "runner", "scorer/suite"))
    command = [sys.executable, "-BS", "-c", code]
    return subprocess.run(command, env={"PYTHONPATH": path}, capture_output=True, text=True, check=False)


def test_malformed_json_is_refused_without_the_json_module():
    code = "import proctor_json\ntry: proctor_json.Decoder().decode('[1 2]')\nexcept ValueError: print('refused')"
    assert run_bare(code).stdout == "refused\n"


@pytest.mark.parametrize("script", ["adapter", "serve_modules", "plain_suite"])
def test_a_script_starts_without_the_slow_modules(script):
    loaded = set(run_bare(f"import sys, {script}; print(*sys.modules)").stdout.split())
    assert script in loaded
    assert not loaded & SLOW


def test_an_enum_is_known_after_a_task_has_taken_the_modules_name():
    code = """from proctor_bridge import library, modules
import enum
modules.forget(["enum"])
print(library.is_enum(enum.Flag), library.is_enum(int))"""
    assert run_bare(code).stdout == "True False\n"


def test_names_of_files_are_told_as_these_patterns_would():
    dice = random.Random(2)
    for _ in range(20_000):
        path = "".join(dice.choices("aZ9_é²...  /-*\n", k=dice.randrange(12))) * dice.choice([1, 1, 1, 25])
        is_relative = files._is_relative(path)
        assert is_relative == bool(re.fullmatch(r"\w[\w ./-]{0,200}", path))
        assert not is_relative or files._has_extension(path) == bool(re.search(r"\.[A-Za-z]\w{0,7}$", path))
