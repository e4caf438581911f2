"""The tests that are marked `vm` need a Debian mirror, and most of them boot nothing."""

import hashlib
import json
import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BIN, ROOT, proctor, simple_task, write

CHECK = ROOT / "packaging/guest/check-medium"
ODD_NAMES = [
    "caf\u00e9 \u4e16\u754c",
    os.fsdecode(b"\xff\xfe"),
    "new\nline",
    "back\\slash",
    "n" * 253,
    "d/" * 40 + "deep",
]


def iso(out, *arguments, **options):
    return json.loads(proctor("image", "iso", *arguments, "--out", out, "--json", **options).stdout)


def extract(data_iso, folder):
    subprocess.run(
        ["xorriso", "-osirrox", "on", "-indev", data_iso, "-extract", "/", folder], check=True, capture_output=True
    )
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    return folder


def listing(folder):
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
    }


def flip(path, at=-200):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_a_data_iso_holds_the_workspace_and_nothing_hidden(tmp_path):
    files = {f"workspace/{name}": os.urandom(3000) for name in ODD_NAMES} | {"workspace/empty": ""}
    files |= {"workspace/shown": "canary-shown", "tests/x": "canary-test", "solution/x": "canary-solution"}
    task = simple_task(tmp_path / "task", files=files)
    (task / "workspace/link").symlink_to("m.py")
    (task / "workspace/m.py").chmod(0o755)
    said = iso(tmp_path / "a.iso", task)
    data = (tmp_path / "a.iso").read_bytes()
    assert said["sha256"] == hashlib.sha256(data).hexdigest()
    assert [word in data for word in (b"canary-shown", b"canary-test", b"canary-solution")] == [True, False, False]
    found = extract(tmp_path / "a.iso", tmp_path / "found")
    assert listing(found / "workspace") == listing(task / "workspace")
    assert [(found / "workspace" / name).stat().st_mode & 1 for name in ("m.py", "shown")] == [1, 0]
    assert said["manifest_sha256"] == hashlib.sha256((found / "SHA256SUMS").read_bytes()).hexdigest()
    subprocess.run([CHECK, found], check=True)
    write(found, {"workspace/extra": ""})
    assert "does not list" in subprocess.run([CHECK, found], capture_output=True, text=True, check=False).stderr
    flip(found / "workspace/shown", 0)
    done = subprocess.run([CHECK, found], capture_output=True, text=True, check=False)
    assert (done.returncode, "workspace/shown: FAILED" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out x.iso", "needs a task, --packages or --bootstrap"),
        ("two --out x.iso", "an ISO is for one task, and this holds 2"),
        ("two/a --out absent/x.iso", "absent/x.iso: No such file"),
        ("two/a --out two", "expected the name of a file"),
        ("two/a", "--out is required"),
        ("two/b --out x.iso", "a name on an ISO can have 253 bytes"),
    ],
)
def test_bad_input_leaves_no_file(tmp_path, arguments, message):
    simple_task(tmp_path / "two/a")
    simple_task(tmp_path / "two/b", files={"workspace/" + "n" * 254: ""})
    assert message in proctor("image", "iso", *arguments.split(), cwd=tmp_path, status=2).stderr
    assert os.listdir(tmp_path) == ["two"]


def test_only_proctors_own_leftovers_are_cleared_from_the_cache(tmp_path):
    others = ["draft-thesis", "disk-images", "state", "layer-1"]
    for name in [*others, "draft-1", "state-" + "0" * 24]:
        os.utime(write(tmp_path / "cache" / name, {"file": ""}), (0, 0))
    command = ["run", simple_task(tmp_path / "t"), "--agent-cmd=true", "--agent-dir", write(tmp_path / "a", {"a": ""})]
    proctor(
        *command, "--backend=local", "--out", tmp_path / "run", env=os.environ | {"PROCTOR_CACHE": f"{tmp_path}/cache"}
    )
    assert {name for name in os.listdir(tmp_path / "cache") if not name.startswith("agent-")} == {*others, "lock"}


@pytest.fixture(scope="module")
def hello(tmp_path_factory):
    """A data ISO, and the folder in the cache that it was made from."""
    data_iso = tmp_path_factory.mktemp("hello") / "hello.iso"
    iso(data_iso, "--packages", "hello")
    cache = Path(json.loads(proctor("image", "build", "--json").stdout)["base"]).parent
    holders = [deb.parents[1] for deb in cache.glob("packages-*/debs/hello_*")]
    alone = [folder for folder in holders if len(os.listdir(folder / "debs")) < 6]
    return data_iso, max(alone, key=lambda folder: folder.stat().st_mtime)


@pytest.fixture
def own_cache(hello, tmp_path):
    """The same files under other inodes, times and modes."""
    folder = shutil.copytree(hello[1], tmp_path / "cache" / hello[1].name, copy_function=shutil.copyfile)
    return folder, os.environ | {"PROCTOR_CACHE": str(folder.parent), "TZ": "Asia/Tokyo", "LC_ALL": "C"}


@pytest.mark.vm
def test_the_same_packages_give_the_same_bytes(hello, own_cache, tmp_path):
    iso(tmp_path / "again.iso", "--packages", "hello", env=own_cache[1], umask=0o077)
    assert (tmp_path / "again.iso").read_bytes() == hello[0].read_bytes()


def forge_deb(folder):
    [deb] = folder.glob("debs/hello_*")
    before = hashlib.sha256(deb.read_bytes()).hexdigest()
    flip(deb)
    return before.encode(), hashlib.sha256(deb.read_bytes()).hexdigest().encode()


def forge_index(folder):
    """Lists a forged package in the smallest index, and returns that index's hashes."""
    path = folder / "dists/trixie-updates/Packages.xz"
    before, text = path.read_bytes(), b"Package: hello\nSHA256: " + forge_deb(folder)[1] + b"\n\n"
    path.write_bytes(lzma.compress(text))
    return [hashlib.sha256(data).hexdigest().encode() for data in (before, path.read_bytes())]


def forge_release(folder):
    path = folder / "dists/trixie-updates/InRelease"
    path.write_bytes(path.read_bytes().replace(*forge_index(folder)))


def append_to_release(folder):
    with (folder / "dists/trixie-updates/InRelease").open("ab") as release:
        release.write(b" %s 1 main/binary-amd64/Packages.xz\n" % forge_index(folder)[1])


def swap_release(folder):
    shutil.copy(folder / "dists/trixie/InRelease", folder / "dists/trixie-updates")


def swap_suite(folder):
    shutil.copytree(folder / "dists/trixie-security", folder / "dists/trixie-updates", dirs_exist_ok=True)


# Each with the file that the host names, and with what the guest says.
FORGERIES = {
    "deb": (forge_deb, r"debs/hello_\S+deb", r"debs/hello_\S+deb: no Packages has its hash"),
    "index": (forge_index, "trixie-updates/Packages.xz", r"trixie-updates/\S+/Packages.xz +Hash Sum mismatch"),
    "release": (forge_release, "trixie-updates/InRelease", "trixie-updates InRelease' is not signed"),
    "unsigned-tail": (append_to_release, "trixie-updates/InRelease", "trixie-updates InRelease' is not signed"),
    "other-suite": (swap_release, "trixie-updates/InRelease", "Conflicting distribution: trixie-updates InRelease"),
    "whole-other-suite": (swap_suite, "trixie-updates/InRelease", "Conflicting distribution: trixie-updates InRelease"),
}


@pytest.mark.vm
@pytest.mark.parametrize("name", FORGERIES)
def test_a_changed_link_of_the_chain_is_refused_by_name(own_cache, tmp_path, name):
    forge, file, _ = FORGERIES[name]
    forge(own_cache[0])
    done = proctor("image", "iso", "--packages", "hello", "--out", tmp_path / "x.iso", env=own_cache[1], status=3)
    assert re.search(f"{file}: it has changed since apt verified it", done.stderr), done.stderr
    assert not list(tmp_path.glob("*x.iso*"))


def forged_data_iso(data_iso, folder, name):
    """With a manifest to match, so that only Debian's signatures tell."""
    folder.parent.mkdir(exist_ok=True)
    extract(data_iso, folder)
    if name:
        FORGERIES[name][0](folder)
    subprocess.run("find debs dists -type f | xargs sha256sum > SHA256SUMS", shell=True, cwd=folder, check=True)
    return folder


@pytest.mark.vm
@pytest.mark.parametrize("name", ["", *FORGERIES])
def test_the_guests_check_refuses_the_same(hello, tmp_path, name):
    command = [CHECK, forged_data_iso(hello[0], tmp_path / "medium", name)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (1 if name else 0), done.stderr
    assert re.search(FORGERIES[name][2], done.stderr) if name else "Filename: debs/hello_" in done.stdout


@pytest.mark.vm
def test_the_real_guest_refuses_the_same(hello, tmp_path):
    """Its apt has sqv where Debian 12's has gpgv."""
    for name in ("", *FORGERIES):
        forged_data_iso(hello[0], tmp_path / "media" / (name or "honest"), name)
    subprocess.run(["tar", "-cf", "media.tar", "media"], cwd=tmp_path, check=True)
    script = """cd /tmp; tar -xf /opt/proctor/bin/media.tar; for m in media/*; do
                  echo "$m $(/opt/proctor/share/proctor/guest/check-medium $m 2>&1 > /dev/null) $?"; done"""
    command = [BIN.parent / "tests/run-in-vm", tmp_path / "media.tar", "--", "/bin/bash", "-c", script]
    said = subprocess.check_output(command, text=True)
    assert "media/honest  0\n" in said
    missed = [name for name, (*_, message) in FORGERIES.items() if not re.search(f"/{name} .*{message}.* 1\n", said)]
    assert missed == [], said


@pytest.mark.vm
def test_an_unknown_package_is_bad_input(tmp_path):
    write(tmp_path, {"x.iso": "kept"})
    done = proctor("image", "iso", "--packages", "proctor-absent", "--out", tmp_path / "x.iso", status=2)
    assert ("proctor-absent" in done.stderr, (tmp_path / "x.iso").read_text()) == (True, "kept")
