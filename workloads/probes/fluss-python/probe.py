"""Serves faultgauge's driver protocol with pyfluss, the official Python client of Fluss.

The main thread only reads and hands on, so it answers pings whatever a client does.
"""

import asyncio
import json
import os
import sys
import threading
import time
from collections.abc import Awaitable, Coroutine
from typing import Any

import fluss

import calls
import cells
from calls import Data, Message

ON_TABLES = {"put", "update", "delete", "append", "lookup", "prefix-lookup"}
SCANS = {"scan", "changelog"}
CHANGES = ["append", "insert", "update-before", "update-after", "delete"]
POLL_MS, AFTER_ERROR_SECONDS, CLOSE_SECONDS = 50, 0.1, 1
# Far below the longest line that the harness reads, even with one more value of 1 MiB.
MESSAGE_CHARS = 64 << 10
ERROR_NAMES = {
    code: name.removesuffix("_EXCEPTION").title().replace("_", "")
    for name, code in vars(fluss.ErrorCode).items()
    if name.isupper()
}

output = threading.Lock()


def say(**message: Any) -> None:
    with output:
        print(json.dumps(message), flush=True)


def describe(error: Exception) -> Message:
    """Anything but the client's own errors is the probe's fault, and must not pass for the cluster's."""
    if isinstance(error, calls.Unsupported):
        return {"name": "unsupported", "message": str(error)}
    if not isinstance(error, fluss.FlussError):
        raise error
    name = ERROR_NAMES.get(error.error_code, f"Error{error.error_code}")
    return {"name": "AlreadyExists" if "AlreadyExist" in name else name, "message": error.message}


def settings(opening: Message) -> Any:
    acks = opening["acks"]
    own = {
        "bootstrap.servers": ",".join(opening["bootstrap"]),
        # The default of two minutes would outlast most runs.
        "connect-timeout": "2000",
        "writer.acks": "all" if acks == -1 else str(acks),
        "writer.enable-idempotence": json.dumps(acks == -1),
        "writer.batch-timeout-ms": str(max(1, opening["batch_delay_ms"])),
    }
    if auth := opening.get("auth"):
        own["security.protocol"] = "sasl"
        own |= {"security.sasl.username": auth["user"], "security.sasl.password": auth["password"]}
    try:
        return fluss.Config(own | opening["config"])
    except fluss.FlussError as error:
        raise calls.Unsupported(f"the load's `config` does not suit pyfluss: {error.message}") from None


class Client:
    def __init__(self, opening: Message) -> None:
        self.number = opening["client"]
        self.connections: list[Any] = []
        self.calls: dict[str, calls.Call] = {}
        self.wanted: list[Message] = []
        self.tasks: set[asyncio.Task[None]] = set()
        self.start(self.open(opening))

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.ended)

    def ended(self, task: asyncio.Task[None]) -> None:
        self.tasks.remove(task)
        if not task.cancelled():
            task.result()

    async def connect(self, opening: Message) -> Any:
        self.connections.append(await fluss.FlussConnection.create(settings(opening)))
        return self.connections[-1]

    async def open(self, opening: Message) -> None:
        try:
            ops, data = set(opening["ops"]), opening["data"] and Data(opening["data"])
            connection = await self.connect(opening)
            table: Any = await connection.get_table(data.path) if ops & (ON_TABLES | SCANS) else None
            for op in ops - SCANS:
                if op == "update" and ops & {"put", "delete"}:
                    # The writers of one connection cannot mix whole rows with parts of rows.
                    own = await (await self.connect(opening)).get_table(data.path)
                    self.calls[op] = calls.on_table(op, own, data)
                elif op in ON_TABLES:
                    self.calls[op] = calls.on_table(op, table, data)
                else:
                    self.calls[op] = calls.on_cluster(op, connection.get_admin(), data)
            if ops & SCANS:
                self.start(self.scan(await table.new_scan().create_log_scanner(), data))
            say(type="opened", client=self.number)
        except Exception as error:
            say(type="open-failed", client=self.number, **describe(error))

    def submit(self, request: Message) -> None:
        if time.monotonic() * 1000 < request["deadline_monotonic_ms"]:
            self.start(self.serve(request))

    async def serve(self, request: Message) -> None:
        try:
            answer = await self.calls[request["op"]](request) or {"type": "ok"}
        except Exception as error:
            answer = {"type": "error", **describe(error)}
        say(client=self.number, id=request["id"], **answer)

    async def scan(self, scanner: Any, data: Data) -> None:
        """It never seeks, subscribes again or replaces the scanner, which would hide a stuck one."""
        partitions: dict[int | None, str] = {}
        is_subscribed = False
        while True:
            for wanted in list(self.wanted):
                if await self.attempt(self.subscribe(scanner, wanted, data, partitions)):
                    self.wanted.remove(wanted)
                    is_subscribed = True
            if is_subscribed:
                await self.attempt(self.poll(scanner, data, partitions))
            else:
                await asyncio.sleep(POLL_MS / 1000)

    async def attempt(self, work: Awaitable[None]) -> bool:
        try:
            await work
        except Exception as error:
            say(type="scan-failed", client=self.number, **describe(error))
            await asyncio.sleep(AFTER_ERROR_SECONDS)
            return False
        return True

    async def subscribe(self, scanner: Any, wanted: Message, data: Data, partitions: dict[int | None, str]) -> None:
        place, name = (wanted["bucket"], wanted["offset"]), wanted.get("partition")
        if name is None:
            return await asyncio.to_thread(scanner.subscribe, *place)
        if name not in partitions.values():
            infos = await self.connections[0].get_admin().list_partition_infos(data.path)
            partitions.update((info.partition_id, info.partition_name) for info in infos)
        ids = [number for number, own in partitions.items() if own == name]
        if not ids:
            raise fluss.FlussError(f"there is no partition {name}", fluss.ErrorCode.PARTITION_NOT_EXISTS)
        await asyncio.to_thread(scanner.subscribe_partition, ids[-1], *place)

    async def poll(self, scanner: Any, data: Data, partitions: dict[int | None, str]) -> None:
        for bucket, records in (await scanner.poll(POLL_MS)).items():
            place = dict(client=self.number, bucket=bucket.bucket_id, partition=partitions.get(bucket.partition_id))
            rows, chars = [], 0
            for record in records:
                row = cells.json(data.columns, record.row)
                rows.append({"offset": record.offset, "change": CHANGES[int(record.change_type)], "row": row})
                chars += len(str(row))
                if chars >= MESSAGE_CHARS:
                    say(type="rows", rows=rows, **place)
                    rows, chars = [], 0
            say(type="rows", rows=rows, **place)

    def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        self.calls.clear()
        self.start(self.release())

    async def release(self) -> None:
        closes = (asyncio.wait_for(connection.close(), CLOSE_SECONDS) for connection in self.connections)
        await asyncio.gather(*closes, return_exceptions=True)


def take(clients: dict[int, Client], message: Message) -> None:
    kind, number = message["type"], message["client"]
    if kind == "open":
        clients[number] = Client(message)
    elif kind == "request":
        clients[number].submit(message)
    elif kind == "subscribe":
        clients[number].wanted.append(message)
    elif kind == "close":
        clients.pop(number).close()


def halt(loop: asyncio.AbstractEventLoop, context: Message) -> None:
    loop.default_exception_handler(context)
    os._exit(1)


def main() -> None:
    loop, clients = asyncio.new_event_loop(), dict[int, Client]()
    loop.set_exception_handler(halt)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    for line in sys.stdin:
        message = json.loads(line)
        if message["type"] == "hello":
            say(type="hello", protocol=1)
        elif message["type"] == "ping":
            say(type="pong")
        else:
            loop.call_soon_threadsafe(take, clients, message)
    # The harness has gone, and a stuck client must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main()
