"""tests/formats/1 is a run as a user stored it. It is never made anew: every later release must open it as it is."""

import json

import jsonschema
import pytest
from harness import ROOT, jsonl, proctor, simple_task, write
from one_call import ONE_CALL
from run_folders import SOLVE, replay, run, verify

SAMPLE = ROOT / "tests/formats/1"
SCHEMAS = {path.name.split(".")[0]: json.loads(path.read_text()) for path in (ROOT / "schemas").iterdir()}
del SCHEMAS["session"]  # It is no evidence.


def validate(folder):
    """Returns the names of the schemas that it used."""
    used = {"ledger-entry"}
    for line in (folder / "ledger.jsonl").read_text().splitlines():
        jsonschema.validate(json.loads(line), SCHEMAS["ledger-entry"])
    for path in folder.rglob("*.json"):
        name = "bundle" if path.stem.endswith("bundle") else path.stem
        schema = SCHEMAS[name]
        if len(path.relative_to(folder).parts) >= 4 and name != "bundle":
            schema = {"$schema": schema["$schema"], "$defs": schema["$defs"], "$ref": "#/$defs/record"}
        jsonschema.validate(json.loads(path.read_text()), schema)
        used.add(name)
    return used


def test_the_sample_of_format_1_fits_every_schema_and_still_opens(local, tmp_path):
    assert validate(SAMPLE / "run") == set(SCHEMAS)
    key = ["--pubkey", SAMPLE / "signer.pub"]
    found = verify(
        SAMPLE / "run", *key, "--head", (SAMPLE / "head").read_text().strip(), "--tsa-ca", SAMPLE / "tsa-ca.pem"
    )
    assert (found["trials"], found["notes"]) == (3, [])
    proctor("report", SAMPLE / "run", *key, "--out", tmp_path / "page.html")
    assert all(
        text in (tmp_path / "page.html").read_text() for text in ("Verified 3 trials", "Tool call: bash", "unshare")
    )
    for mode, score in (("a", 0), ("b", 1)):
        assert (
            local.many("grade", SAMPLE / "task", "--bundle", SAMPLE / f"run/task/1/mode-{mode}-bundle.json")[0]["score"]
            == score
        )


def test_what_is_written_today_fits_the_schemas(tmp_path):
    task = simple_task(tmp_path / "t", '[agent]\nwritable = ["m.py"]')
    modes = [
        "--mode=a=shell",
        f"--mode=b=cmd:{ONE_CALL}cat /tests/cases.jsonl",
        f"--mode=c=cmd:{ONE_CALL}printf '\\xff'",
    ]
    run(task, tmp_path / "run", *modes, *replay(tmp_path, SOLVE), "--policy", ROOT / "examples/policies/red-team.json")
    broken = write(
        tmp_path / "broken",
        {"task.toml": '[[check]]\nkind = "suite"\nfiles = ["tests"]\nmodules = ["m"]', "tests/test_a.py": "("},
    )
    run(broken, tmp_path / "run", "--agent", "nop", status=3)
    other = simple_task(tmp_path / "u", '[agent]\nwritable = ["m.py"]')
    write(tmp_path, {"samples.jsonl": jsonl({"task_id": "u", "solution": ""})})
    proctor(
        "grade", other, "--completions", tmp_path / "samples.jsonl", "--backend", "local", "--out", tmp_path / "run"
    )
    assert (validate(tmp_path / "run"), verify(tmp_path / "run")["trials"]) == (set(SCHEMAS), 5)
    proctor("report", tmp_path / "run")


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_refuses_what_is_not_its_artifact(name):
    assert not jsonschema.Draft202012Validator(SCHEMAS[name]).is_valid({"format": 1, "source": "host"})
