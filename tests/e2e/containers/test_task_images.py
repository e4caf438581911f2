"""Building, pulling, keeping and distrusting tasks' images."""

import json
import shutil
import socket
import subprocess
import tarfile

import pytest
from container_tasks import ANSWER, SMALL, base_layout, harbor_task
from harness import proctor, wait_until, write


def built_task(folder, dockerfile, files=None):
    return harbor_task(
        folder, {"task.toml": f"[environment]\n{SMALL}", "environment/Dockerfile": dockerfile} | (files or {})
    )


def test_a_failed_build_shows_its_step_and_the_other_tasks_go_on(here, own_cache):
    built_task(
        here.folder / "tasks/bad", "FROM debian\nRUN setsid sleep 9876 & printf 'last \\033[2Jwords\\n'; exit 7\n"
    )
    harbor_task(here.folder / "tasks/good")
    flags = [f"--base-image=debian=oci:{base_layout()}:debian", *here.flags]
    done = proctor("prepare", here.folder / "tasks", *flags, status=2)
    bad, good = map(json.loads, done.stdout.splitlines())
    assert (bad["status"], good["status"]) == ("failed", "prepared")
    assert bad["problem"].startswith("the image failed at STEP 2/2: RUN setsid")
    assert "| last \\x1b[2Jwords" in done.stderr
    assert subprocess.run(["pgrep", "-fx", "sleep 9876"], check=False).returncode == 1
    assert list(own_cache.glob("draft-*")) == []

    [image] = map(json.loads, proctor("image", "list", "--json").stdout.splitlines())
    assert image["tasks"] == ["good"]
    second = proctor("prepare", here.folder / "tasks/good", *flags)
    assert (json.loads(second.stdout)["status"], second.stderr) == ("cached", "")

    assert json.loads(proctor("image", "prune", "--json").stdout) == {"bytes": 0}
    assert here.oracle(here.folder / "tasks/good")["score"] == 1
    with open(own_cache / "roots" / image["sha256"], "r+b") as packed:
        packed.write(b"not what we packed")
    assert "Run: proctor prepare" in proctor("validate", here.folder / "tasks/good", *here.flags, status=2).stderr
    assert json.loads(proctor("image", "prune", "--days", "0", "--json").stdout) == {"bytes": image["bytes"]}
    assert [path.name for path in own_cache.rglob("*") if path.is_file()] == ["lock"]


def test_a_changed_task_must_be_prepared_again(here):
    task = here.prepared()
    write(task, {"instruction.md": f"Something else, in {here.folder}."})
    assert f"Run: proctor prepare {task}\n" in proctor("run", task, "--agent", "nop", *here.flags, status=2).stderr


def test_an_image_is_pulled_from_a_registry(here, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(here.folder / "blobs")}},
        "http": {"addr": address},
    }
    write(
        here.folder,
        {
            "registry.json": json.dumps(settings),
            "registries.conf": f'[[registry]]\nlocation = "{address}"\ninsecure = true\n',
        },
    )
    monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(here.folder / "registries.conf"))
    task = harbor_task(
        here.folder / "task", {"task.toml": f'[environment]\ndocker_image = "{address}/base:1"\n{SMALL}'}
    )
    with subprocess.Popen(
        ["docker-registry", "serve", here.folder / "registry.json"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            wait_until(lambda: subprocess.run(["curl", "-s", address], check=False).returncode == 0)
            assert f"failed at STEP: pulling {address}/base:1" in proctor("prepare", task, *here.flags, status=2).stdout
            subprocess.run(
                [
                    "skopeo",
                    "copy",
                    "-q",
                    "--dest-tls-verify=false",
                    f"oci:{base_layout()}:debian",
                    f"docker://{address}/base:1",
                ],
                check=True,
            )
            proctor("prepare", task, *here.flags)
        finally:
            server.terminate()
    result = here.oracle(task)
    assert (result["score"], result.record("run-summary.json")["prepared"]["images"]["main"]["stand_ins"]) == (1, {})


def with_layer(folder, members):
    """The base image, with these on top. Returns the flag that names it."""
    layout = shutil.copytree(base_layout(), folder / "layout")
    with tarfile.open(folder / "layer.tar", "w") as layer:
        for name, settings in members:
            member = tarfile.TarInfo(name)
            for key, value in settings.items():
                setattr(member, key, value)
            layer.addfile(member)
    subprocess.run(["umoci", "raw", "add-layer", "--image", f"{layout}:debian", folder / "layer.tar"], check=True)
    return f"--base-image=debian=oci:{layout}:debian"


def test_a_hostile_image_reaches_nothing_outside(here, open_folder):
    outside = write(open_folder, {"secret": "kept"})
    link = {"type": tarfile.SYMTYPE, "linkname": str(outside)}
    members = [(name, link) for name in ("logs", "tests", "app", "opt", "usr/local/share")]
    members += [
        ("etc/hosts", link | {"linkname": f"{outside}/secret"}),
        ("zero", {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 5, "mode": 0o666}),
    ]
    task = harbor_task(here.folder / "task", {"instruction.md": str(outside)})
    here.prepare(task, with_layer(here.folder, members))
    result = here.run(task, f"{ANSWER}head -c1 /zero || cat {outside}/secret || echo neither")
    assert (result.printed, result["score"]) == ("neither\n", 1)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"secret": "kept"}

    (here.folder / "second").mkdir()
    flag = with_layer(here.folder / "second", [("dev", link)])
    assert "cannot open a folder for /dev" in here.prepare(task, flag, status=3)["problem"]
    assert [path.name for path in outside.iterdir()] == ["secret"]


@pytest.mark.slow
def test_an_image_of_a_million_files_costs_the_supervisor_nothing(here, own_cache):
    task = harbor_task(here.folder / "task")
    here.prepare(task, with_layer(here.folder, ((f"many/{n // 1000}/{n}", {}) for n in range(1_000_000))))
    result = here.run(task, f"{ANSWER}find /many -type f | wc -l")
    assert (result.printed, result["score"]) == ("1000000\n", 1)
    assert result.agent["supervisor_peak_kb"] < 32 << 10
