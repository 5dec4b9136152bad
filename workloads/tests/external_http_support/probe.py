"""A probe that logs its input, and misbehaves as the name of each operation says."""

import json
import os
import signal
import sys
from typing import Any


def say(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def serve(op: str, client: int, number: int) -> None:
    reply = {"client": client, "id": number}
    if op == "put":
        say(type="ok", **reply)
    elif op == "get":
        say(type="value", value=None, **reply)
    elif op == "create":
        say(type="exists", **reply)
    elif op == "refuse":
        say(type="error", name="NotLeader", message="ask n2", refused=True, **reply)
    elif op == "fail":
        say(type="error", name="Network", message="reset", **reply)
    elif op == "answer-twice":
        say(type="ok", **reply)
        say(type="ok", **reply)
    elif op == "die":
        print("last words", file=sys.stderr)
        sys.exit(3)
    elif op == "hang":
        signal.pause()
    elif op == "chatter":
        print("Connected!", flush=True)
    elif op == "endless-line":
        while True:
            print("x" * 65536, end="")
    elif op == "not-utf-8":
        os.write(1, b'{"type": "error", "name": "\xff"}\n')
    elif op == "long-type":
        say(type="x" * 100_000)
    elif op == "deep":
        print('{"type": "ok", "a":' + "[" * 100_000, flush=True)
    elif op == "half-a-line":
        os.write(1, json.dumps({"type": "ok", **reply}).encode())
        sys.exit(0)
    elif op == "pong-flood":
        while True:
            say(type="pong")
    elif op == "deaf-flood":
        while True:
            say(type="scan-failed", client=client, name=f"e{os.urandom(8).hex()}", message="")
    elif op == "wrong-id":
        say(type="ok", client=client, id=number + 1)
    elif op == "wrong-client":
        say(type="ok", client=client + 1, id=number)
    elif op == "get-without-value":
        say(type="value", **reply)
    elif op == "get-as-ok":
        say(type="ok", **reply)


for line in sys.stdin:
    print(line, end="", file=sys.stderr, flush=True)
    message = json.loads(line)
    kind, client = message["type"], message.get("client")
    if kind == "hello":
        say(type="hello", protocol=1)
    elif kind == "ping":
        say(type="pong")
    elif kind == "open" and message["bootstrap"] == ["down"]:
        say(type="open-failed", client=client, name="Network", message="no route")
    elif kind == "open" and message["bootstrap"] != ["silent"]:
        say(type="opened", client=client)
    elif kind == "request":
        serve(message["op"], client, message["id"])
    elif kind == "close":
        say(type="ok", client=client, id=1)
