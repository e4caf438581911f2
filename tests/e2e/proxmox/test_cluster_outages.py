import time

import pytest
from dialects import Said
from harness import simple_task
from provider import Provider
from rig import model_flags

# It never solves the task, and exits with 0 whatever happens.
AGENT = """python3 - << 'END'
import json, os, urllib.request
for turn in range(2):
    body = json.dumps({{"messages": [{{"role": "user", "content": "hi"}}], "max_tokens": 100}}).encode()
    headers = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    urllib.request.urlopen(request, timeout={timeout}).read()
END
true"""


@pytest.mark.parametrize(
    ("outages", "timeout", "limit", "status"),
    [([18, 0], 600, 600, "graded"), ([18, 0], 5, 600, "error"), ([9, 9], 600, 14, "error")],
    ids=["patient", "gives-up", "several-short"],
)
def test_an_agent_that_suffers_from_an_outage_gets_no_score(pve, tmp_path, outages, timeout, limit, status):
    def answer(_request):
        pve.server.down_until = time.monotonic() + outages[len(provider.requests) - 1]
        return Said(text="hello")

    task = simple_task(tmp_path / "task", f"[agent]\ntimeout_sec = {limit}")
    with Provider() as provider:
        provider.answer = answer
        flags = model_flags(tmp_path, provider)
        result = pve.trials.run(task, AGENT.format(timeout=timeout), *flags, status=3 * (status == "error"))
    assert (result["status"], "out of reach" in result.line.get("error", "")) == (status, status == "error")


def test_a_reply_cut_in_its_head_and_a_passing_timeout_change_nothing(pve, task):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 13\r\n\r\n"
    pending = {"POST file-write": [head[:cut] for cut in (20, 50, len(head) - 1)]}

    def fault(request):
        if request.call == "POST file-write":
            pending.setdefault("GET config", [b"HTTP/1.1 500 got timeout\r\nContent-Length: 0\r\n\r\n"] * 2)
        return (lambda out: out.write(pending[request.call].pop())) if pending.get(request.call) else None

    pve.server.fault = fault
    [result] = pve.trials.many("run", task, "--agent=oracle")
    assert (result["score"], pending) == (1, {"POST file-write": [], "GET config": []})
