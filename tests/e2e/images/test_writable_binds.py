import json

import pytest
from harness import Proctor, simple_task


@pytest.mark.parametrize("backend", ["local", pytest.param("qemu", marks=pytest.mark.vm)])
def test_a_reused_machine_gives_each_task_its_own_writable_binds(tmp_path, open_folder, backend):
    open_folder.chmod(0o777)
    bind = {"type": "bind", "path": "/open", "source": str(open_folder) if backend == "local" else "/var/tmp"}
    for name, writable in (("a", False), ("b", True)):
        policy = json.dumps({"extends": "agent", "mounts": [bind | {"writable": writable}]})
        simple_task(tmp_path / "tasks" / name, '[agent]\npolicy = "own.json"', {"own.json": policy})
    flags = ["--agent-cmd", "touch /open/new && echo written", "--trust-task-policy", "--reuse-vm", "--jobs=1"]
    results = Proctor(tmp_path, backend).many("run", tmp_path / "tasks", *flags)
    assert [result.printed for result in results] == ["", "written\n"]
