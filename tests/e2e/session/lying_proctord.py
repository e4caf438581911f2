#!/usr/bin/python3 -I
"""Stands in for proctord. It greets its host, and answers each later batch with the next messages of script.json."""

import base64
import json
import os
import struct
import sys
import zlib
from pathlib import Path

FACTS = {"version": "", "kernel": "\x1b[2J", "cgroups": "v2", "landlock_abi": 0, "interfaces": [], "test_sandbox": {}}


def pack(kind, fields, data=""):
    head, body = json.dumps({"type": kind, "fields": fields}).encode(), data.encode("latin-1")
    return struct.pack("<II", len(head), len(body)) + head + body


def main():
    protocol, script = json.loads(Path(sys.argv[0]).with_name("script.json").read_text())
    answers = iter([[["result", {"id": "hello", "result": FACTS | {"protocol": protocol}}]], *script])
    number, ack, payload, unsent = 0, 0, b"", b""
    while frame := os.read(0, 1 << 20):
        _, theirs, acknowledged, received, _ = frame.split(b" ")
        payload = b"" if int(acknowledged) == number else payload
        if received and int(theirs) == ack + 1:
            ack += 1
            for _ in range(base64.b64decode(received).count(b'"type":"requests"')):
                unsent += b"".join(pack(*message) for message in next(answers))
        if unsent and not payload:
            number, payload, unsent = number + 1, unsent[:40_000], unsent[40_000:]
        if received or payload:
            text = b"P1 %d %d %s" % (number, ack, base64.b64encode(payload))
            os.write(0, b"%s %08x\n" % (text, zlib.crc32(text)))


main()
