"""Serves `put` and `get` with redis-py. Only `Client` knows Redis: replace it for another system."""

import json
import os
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import redis

Message = dict[str, Any]


class Client:
    def __init__(self, settings: Message) -> None:
        host, port = settings["bootstrap"][0].rsplit(":", 1)
        self.data = settings["data"]
        self.redis = redis.Redis(host, int(port), socket_timeout=settings["timeout_ms"] / 1000, decode_responses=True)
        self.redis.ping()

    def call(self, request: Message) -> Message:
        key = f"{self.data['name']}:{request['key']}"
        if request["op"] == "get":
            return {"type": "value", "value": self.redis.get(key)}
        self.redis.set(key, request["value"])
        return {"type": "ok"}


output = threading.Lock()


def say(**message: Any) -> None:
    with output:
        print(json.dumps(message), flush=True)


def failure(kind: str, error: Exception) -> Message:
    return {"type": kind, "name": type(error).__name__, "message": str(error)}


def connect(settings: Message) -> Client:
    try:
        client = Client(settings)
    except Exception as error:
        say(client=settings["client"], **failure("open-failed", error))
        raise
    say(type="opened", client=settings["client"])
    return client


def serve(client: Future[Client], request: Message) -> None:
    if time.monotonic() * 1000 >= request["deadline_monotonic_ms"]:
        return
    try:
        answer = client.result().call(request)
    except Exception as error:
        answer = failure("error", error)
    say(client=request["client"], id=request["id"], **answer)


clients: dict[int, tuple[Future[Client], ThreadPoolExecutor]] = {}
for line in sys.stdin:  # This loop never waits for a server, so pings always get their answer.
    message = json.loads(line)
    kind, number = message["type"], message.get("client")
    if kind == "hello":
        say(type="hello", protocol=1)
    elif kind == "ping":
        say(type="pong")
    elif kind == "open":
        threads = ThreadPoolExecutor(8)
        clients[number] = (threads.submit(connect, message), threads)
    elif kind == "request":
        client, threads = clients[number]
        threads.submit(serve, client, message)
    elif kind == "close":
        clients.pop(number)[1].shutdown(wait=False, cancel_futures=True)
os._exit(0)
