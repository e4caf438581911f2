"""A user at a terminal: bash in a tmux server that has a socket of its own."""

import itertools
import os
import re
import shlex
import subprocess
import time

from harness import BIN, descendants, read_if_there


class Window:
    def __init__(self, socket):
        self.socket = socket
        self.marks = itertools.count()
        self.tmux("new-session", "-d", "-x", "200", "-y", "50", "PS1='host> ' HISTFILE= exec bash --norc")
        self.expect("^host>$")

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words]
        environment = {name: value for name, value in os.environ.items() if name != "TMUX"} | {"SHELL": "/bin/sh"}
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=environment).stdout

    def close(self):
        self.tmux("kill-server")

    def fact(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def screen(self):
        return "\n".join(line.rstrip() for line in self.tmux("capture-pane", "-pJ", "-S-").splitlines()).rstrip()

    def expect(self, pattern, seconds=60):
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, screen := self.screen(), re.MULTILINE)):
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{screen}"
            time.sleep(0.02)
        return found

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.tmux("send-keys", "-l", line, ";", "send-keys", "Enter")

    def ask(self, words):
        """What `echo` makes of the words, at whichever prompt is waiting."""
        self.expect(r"(>|\$)\Z")
        mark = next(self.marks)
        self.type(f"echo answer-{mark}: {words}")
        return self.expect(rf"^answer-{mark}: ?(.*)\n.*(>|\$)\Z")[1]

    def shell(self, task, *flags, backend="local"):
        self.type(shlex.join([str(BIN / "proctor"), "shell", str(task), "--backend", backend, *map(str, flags)]))

    def enter(self, task, *flags, backend="local", seconds=60):
        self.shell(task, *flags, backend=backend)
        self.expect(r"^(agent|runner):/workspace\$\Z", seconds)

    def status(self):
        """Of the command that has ended, or is about to."""
        self.expect(r"host>\Z")
        return int(self.ask("$?"))

    def settings(self):
        return subprocess.run(["stty", "-g", "-F", self.fact("pane_tty")], capture_output=True, check=True).stdout

    def processes(self, name):
        return [pid for pid in descendants(self.fact("pane_pid")) if read_if_there(f"/proc/{pid}/comm") == f"{name}\n"]
