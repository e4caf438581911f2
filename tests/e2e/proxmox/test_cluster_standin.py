"""The stand-in is as strict as Proxmox, or the other tests would show little."""

import http.client
import json
import ssl

import pytest
from standin.routes import ApiError


def test_the_stand_in_has_proxmoxs_limits(pve, task):
    agent = f"/nodes/pve1/qemu/{pve.kill_a_trial(task)}/agent"
    trust = ssl.create_default_context(cafile=pve.cluster.folder / "cert")
    trust.check_hostname = False

    def ask(method, path, **body):
        connection = http.client.HTTPSConnection("127.0.0.1", pve.server.server_port, context=trust)
        headers = {"authorization": f"PVEAPIToken={pve.token.text}"}
        headers |= {"content-type": "application/json"} if body else {}
        connection.request(method, f"/api2/json{path}", json.dumps(body) if body else None, headers)
        reply = connection.getresponse()
        return reply.status, json.load(reply)["data"]

    def write(content, **more):
        return ask("POST", f"{agent}/file-write", file="/run/proctor/probe", content=content, **more)[0]

    assert [write("a" * size) for size in (61_440, 61_441, 65_536)] == [200, 400, 501]
    assert (write("w6k=", encode=0), write("数"), write("a", append=1)) == (200, 500, 400)
    assert ask("GET", f"{agent}/file-read?file=/run/proctor/probe")[1]["content"] == "Ã©"
    assert ask("POST", f"{agent}/exec", command=["true"])[0] == 403
    assert ask("GET", "/nodes/pve1/qemu/100/config")[0] == 403
    with pytest.raises(ApiError, match="does not exist"):
        pve.call("GET", "/nodes/pve1/qemu/100/config")
    with pytest.raises(ApiError, match="disabled"):
        pve.call("POST", f"{agent}/exec", command=["true"])
