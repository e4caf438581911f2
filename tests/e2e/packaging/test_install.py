"""`cmake --install`, the Debian packages, and the manuals and completions that they hold."""

import json
import os
import pty
import re
import select
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BIN, ROOT, write

BUILD = ROOT / "build"
PROGRAMS = ["proctor", "proctor-call", "proctor-relay", "proctord"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


def score_example(prefix, folder, example="settlement", agent="oracle"):
    out = tempfile.mkdtemp(dir=folder)
    flags = ["--agent", agent, "--backend", "local", "--json", "--out", out]
    result = run(prefix / "bin/proctor", "run", prefix / "share/proctor/examples" / example, *flags, cwd=folder)
    return json.loads(result)["score"]


@pytest.fixture(scope="module")
def prefix():
    """Staged with DESTDIR under a strict umask, and then moved."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="proctor-test-") as folder:
        flags = ["--prefix", "/opt/p q", "--component", "Unspecified"]  # This spares install_manifest.txt.
        run("cmake", "--install", BUILD, *flags, env=os.environ | {"DESTDIR": folder}, umask=0o077)
        yield Path(folder, "opt/p q").rename(Path(folder, "moved é"))


def test_the_installed_examples_run(prefix, tmp_path):
    assert score_example(prefix, tmp_path) == score_example(prefix, tmp_path, "shipping") == 1
    assert score_example(prefix, tmp_path, agent="nop") < 1


def test_anyone_can_use_the_installation_and_only_its_owner_change_it(prefix):
    assert sorted(path.name for path in (prefix / "bin").iterdir()) == PROGRAMS
    for path in prefix.rglob("*"):
        runs = path.is_dir() or path.read_bytes().startswith((b"\x7fELF", b"#!/"))
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if runs else 0o644), path
    sources = list((prefix / "libexec").rglob("*.py"))
    assert sources and all(list(path.parent.glob(f"__pycache__/{path.stem}.*.pyc")) for path in sources)


def test_no_installed_program_looks_into_the_checkout(prefix):
    programs = [*(prefix / "bin").iterdir(), *(prefix / "libexec/proctor").glob("proctor*")]
    assert not re.search("RPATH|RUNPATH", run("readelf", "--dynamic", *programs))


def render(prefix, program):
    page = prefix / f"share/man/man1/{program}.1"
    command = ["groff", "-man", "-Tascii", "-ww", "-P-cbou", page]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def helps(*words):
    """Each command that has no commands below it, with its --help."""
    text = run(BIN / "proctor", *words, "--help")
    below = re.findall(
        r"^  ([a-z]\S*)", text.partition("Subcommands:" if "Subcommands:" in text else "SUBCOMMANDS:")[2], re.M
    )
    if not below:
        yield " ".join(["proctor", *words]), text
    for name in below:
        yield from helps(*words, name)


def test_the_man_pages_render_cleanly_and_name_every_flag(prefix):
    pages = {program: render(prefix, program) for program in PROGRAMS}
    sections = dict(re.findall(r"^   (proctor [a-z ]+)\n((?:(?:    .*)?\n)+)", pages["proctor"], re.MULTILINE))
    commands = dict(helps())
    assert sections.keys() == commands.keys() >= {"proctor run", "proctor hold list"}
    for command, text in commands.items():
        assert flags_in(text) - {"--help"} <= flags_in(sections[command]), command
    for program in ("proctord", "proctor-call"):
        assert set() < flags_in(run(BIN / program, "--help")) <= flags_in(pages[program])


def test_every_key_of_a_request_is_in_the_man_page_and_the_manual(prefix):
    done = subprocess.run(
        BIN / "proctor-call", input=b'{"zzzzzzzzzzzzzzzzzzzzzzzzzzzzzz": 1}', capture_output=True, check=False
    )
    keys = set(re.findall(r"[a-y_]\w+", json.loads(done.stdout)["error"]["message"].rpartition(":")[2]))
    assert {"job", "forget"} < keys <= set(re.findall(r"\w+", render(prefix, "proctor-call")))
    assert keys <= set(re.findall(r"`(\w+)`", (ROOT / "docs/guest-command.md").read_text()))


COMPLETIONS = {
    "vali\t": "validate",
    "hold res\t": "hold resume",
    "man\t": "man",
    "run --agent-c\t": "run --agent-cmd",
    "run --no-reu\t": "run --no-reuse-vm",
    "verify --agent-c\t": "verify --agent-c",
    "run --backend lo\t": "run --backend local",
    "run --backend=qe\t": "run --backend=qemu",
    "run --json ta\t": "run --json tasks",
    "run --policy po\t": "run --policy policy.json",
    "run --agent-dir po\t": "run --agent-dir po",
    "run --repeat ta\t": "run --repeat ta",
    "import humaneval po\t": "import humaneval policy.json",
}
SHELLS = {
    "bash": ("bash --norc -i", 'source "$SHARE/bash-completion/completions/proctor"'),
    "zsh": ("zsh -fi", 'fpath=("$SHARE/zsh/site-functions" $fpath); autoload compinit; compinit -uD'),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(prefix, tmp_path, shell):
    write(tmp_path, {"policy.json": "", "tasks/a": "", "table": ""})
    command, load = SHELLS[shell]
    ours, theirs = pty.openpty()
    env = os.environ | {"SHARE": str(prefix / "share"), "HOME": str(tmp_path), "TERM": "dumb", "PS1": "ready> "}
    process = subprocess.Popen(
        ["setsid", "-wc", *command.split()], stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path, env=env
    )

    def prompt():
        seen = b""
        while not re.search(rb"\n[^\n]*ready> [^\n]*$|^[^\n]*ready> ", seen):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)

    try:
        prompt()
        for line in [f'{load}; proctor() {{ echo "$*" >> typed; }}', *(f"proctor {keys}" for keys in COMPLETIONS)]:
            os.write(ours, f"{line}\n".encode())
            prompt()
    finally:
        os.close(ours)
        os.close(theirs)
        process.wait(60)
    typed = [line.rstrip("/=") for line in (tmp_path / "typed").read_text().splitlines()]
    assert typed == list(COMPLETIONS.values())


def make_debs(folder):
    """As a user without privileges, to whom our files belong."""
    user = ["unshare", "--map-user=1000", "--map-group=1000"]
    return [Path(line) for line in run(*user, ROOT / "packaging/debian/make-debs", BUILD, folder).splitlines()]


def test_the_package_unpacks_and_runs_the_example(open_folder):
    package, guest = make_debs(open_folder)
    assert [run("dpkg-deb", "--field", deb, "Package") for deb in (package, guest)] == ["proctor\n", "proctor-guest\n"]
    assert re.search(r"libc6 \(>= .*libsqlite3-0", run("dpkg-deb", "--field", package, "Depends"))
    listing = run("dpkg-deb", "--contents", package)
    assert {line.split()[1] for line in listing.splitlines()} == {"root/root"}
    assert "./usr/share/man/man1/proctor.1.gz" in listing and ".pyc" not in listing
    run("dpkg-deb", "--extract", package, open_folder / "root")
    assert score_example(open_folder / "root/usr", open_folder) == 1


def test_the_guests_package_runs_the_tutorial_without_a_model_on_its_own_kernel(open_folder):
    run("dpkg-deb", "--extract", make_debs(open_folder)[1], open_folder / "root")
    start = "cd proctor-tutorial\n"
    page = (ROOT / "docs/tutorial.md").read_text().replace(start, start + "echo 'backend = \"local\"' > proctor.toml\n")
    page = re.sub(r"## Watch an agent that uses a model\n.*?(?=\n## )", "", page, flags=re.DOTALL)  # It has no relay.
    write(open_folder, {"tutorial.md": page})
    # Its programs name their loader by its installed path.
    script = 'mount --bind root/opt /opt; PATH=/opt/proctor/bin:/usr/bin:/bin exec python3 -B "$0" tutorial.md'
    user = ["--map-current-user", "--keep-caps"] if os.getuid() else []
    command = ["unshare", *user, "--mount", "--propagation=private", "bash", "-ec", script, ROOT / "tests/e2e/pages.py"]
    assert run(*command, cwd=open_folder) == "9\n"


# It runs in a mount namespace of its own, where the machine's files lie below overlays.
INSTALL_FOR_REAL = """
mount -t tmpfs tmpfs layers
for folder in /usr /etc /var/lib /var/log /var/cache; do
  mkdir -p layers$folder/{upper,work}
  mount -t overlay overlay -o lowerdir=$folder,upperdir=layers$folder/upper,workdir=layers$folder/work $folder
done
dpkg --install proctor_*.deb >&2
ls /usr/libexec/proctor/runner/__pycache__/adapter.*.pyc >&2
man -w proctor >&2
cp -r /usr/share/proctor/examples .
for backend in qemu local; do /usr/bin/proctor run examples/settlement --agent oracle --backend $backend --json; done
python3 -B "$0" /usr/share/doc/proctor/docs/tutorial.md >&2
dpkg --purge proctor >&2
find /usr/bin /usr/libexec /usr/share -name 'proctor*'
"""


@pytest.mark.slow
@pytest.mark.vm
def test_the_package_installs_runs_the_example_and_the_tutorial_in_a_vm_and_purges(open_folder):
    make_debs(open_folder)
    (open_folder / "layers").mkdir()
    script = ["bash", "-ec", INSTALL_FOR_REAL, ROOT / "tests/e2e/pages.py"]
    printed = run("unshare", "--mount", "--propagation=private", *script, cwd=open_folder)
    results = [json.loads(line) for line in printed.splitlines()]
    assert [(result["isolation"], result["score"]) for result in results] == [("vm", 1), ("namespaces", 1)]


@pytest.mark.slow
def test_a_clone_builds_installs_and_can_be_deleted(open_folder):
    clone = open_folder / "clone"
    run("git", "clone", "--quiet", f"file://{ROOT}", clone)
    # With ccache, as by CMAKE_CXX_COMPILER_LAUNCHER, the checkout's objects can serve the clone.
    run(clone / "scripts/build", env=os.environ | {"CCACHE_BASEDIR": str(clone)})
    run("cmake", "--install", clone / "build", "--prefix", open_folder / "prefix")
    shutil.rmtree(clone)
    assert score_example(open_folder / "prefix", open_folder) == 1
