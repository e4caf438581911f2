"""The fuzzer of root cannot run root's answers, so it has a table of their arguments. That table must be root's."""

import re

from harness import ROOT


def test_the_fuzzer_decodes_every_request_as_root_does():
    source = "".join(path.read_text() for path in sorted((ROOT / "supervisor/root").rglob("*.cc")))
    bodies = dict(re.findall(r"^void Monitor::(\w+)\(Call&[^\n]*?\) \{([^\n]*\}$|.*?^\})", source, re.M | re.S))
    decoded = {name: re.findall(r"Record<([\w:]+)>\(call\.argument\)", body) for name, body in bodies.items()}
    assert sum(map(len, decoded.values())) + 1 == source.count("call.argument")  # The other is the request itself.
    roots = {request: decoded[answer] for request, answer in re.findall(r"\{(k\w+), [^{}&]+&Monitor::(\w+)", source)}

    table = (ROOT / "tests/fuzz/root_checks.h").read_text()
    fuzzers = {
        request: [argument] if argument else []
        for cases, argument in re.findall(r"((?:case Request::\w+:\s+)+)(?:return visit\(([\w:]+)\(|break)", table)
        for request in re.findall(r"Request::(\w+)", cases)
    }
    assert roots["kLaunch"] == ["SandboxSpec"]
    assert fuzzers == roots
