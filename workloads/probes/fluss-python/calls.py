"""Each operation as the one call that an application would make, with no retry added.

Handles are fetched once, and only those that the load uses: fetching a table refreshes the
connection's metadata, which would hide a stale cache.
"""

from collections.abc import Callable
from typing import Any

import fluss

import cells

Message = dict[str, Any]
# It hands the request to the client at once, so that writes stay in order, and gives something to await.
# Only a read gives an answer.
Call = Callable[[Message], Any]

USUAL_COLUMNS: list[cells.Field] = [
    {"name": "k", "type": "bigint"},
    {"name": "v", "type": "string"},
    {"name": "p", "type": "string"},
]


class Unsupported(Exception):
    pass


class Data:
    def __init__(self, data: Message) -> None:
        self.database, self.replicas = data.get("database", "faultgauge"), data["replicas"]
        self.path = fluss.TablePath(self.database, data["name"])
        partition = None if data["partitions"] is None else 2
        usual: Message = {"primary_key": [0, 2] if partition else [0], "partition_key": partition}
        self.schema: Message = data.get("schema", {**usual, "columns": USUAL_COLUMNS[:3 if partition else 2]})
        self.columns: list[cells.Field] = self.schema["columns"]
        for column in filter(cells.is_too_fine, self.columns):
            raise Unsupported(f"pyfluss has no nanoseconds: give `{column['name']}` a precision of at most 6")

    def names(self, *keys: str) -> list[str]:
        """The columns that these keys of the schema list."""
        lists = (self.schema[key] for key in keys if self.schema[key] is not None)
        return [self.columns[place]["name"] for own in lists for place in (own if isinstance(own, list) else [own])]

    def row(self, request: Message, only: list[str] | None = None) -> Message:
        row = cells.row(self.columns, request.get("row") or list(map(request.get, ("key", "value", "partition"))))
        return {name: row[name] for name in only or row}

    def partition(self, name: str) -> dict[str, str]:
        return dict.fromkeys(self.names("partition_key"), name)


def on_table(op: str, table: Any, data: Data) -> Call:
    key = data.names("primary_key")
    if op == "append":
        appender = table.new_append().create_writer()
        return lambda request: appender.append(data.row(request)).wait()
    if op == "update":
        updated = data.names("update_columns")
        updater = table.new_upsert().partial_update_by_name(updated).create_writer()
        return lambda request: updater.upsert(data.row(request, updated)).wait()
    if op in ("put", "delete"):
        writer = table.new_upsert().create_writer()
        if op == "delete":
            return lambda request: writer.delete(data.row(request, key)).wait()
        return lambda request: writer.upsert(data.row(request)).wait()
    lookups = table.new_lookup()
    if op == "prefix-lookup":
        key = data.names("partition_key", "bucket_key")
        lookups = lookups.lookup_by(key)

    async def look_up(request: Message) -> Message:
        # A lookuper serves one call at a time, and making one asks no server.
        found = await lookups.create_lookuper().lookup(data.row(request, key))
        rows = [found] if isinstance(found, dict) else found or []
        return {"type": "found", "rows": [cells.json(data.columns, row) for row in rows]}

    return look_up


def on_cluster(op: str, admin: Any, data: Data | None) -> Call:
    calls: dict[str, Call] = {
        "server-nodes": lambda _: admin.get_server_nodes(),
        "create-database": lambda request: admin.create_database(request["name"]),
        "drop-database": lambda request: admin.drop_database(request["name"], True, False),
    }
    if data:
        calls |= on_data(admin, data)
    if op not in calls:
        raise Unsupported(f"pyfluss cannot do `{op}`")
    call = calls[op]

    async def without_answer(request: Message) -> None:
        await call(request)

    return without_answer


def on_data(admin: Any, data: Data) -> dict[str, Call]:
    def list_offsets(request: Message) -> Any:
        buckets, latest = [request["bucket"]], fluss.OffsetSpec.latest()
        if "partition" in request:
            return admin.list_partition_offsets(data.path, request["partition"], buckets, latest)
        return admin.list_offsets(data.path, buckets, latest)

    def create_table(request: Message) -> Any:
        import pyarrow  # It takes long to load, and nothing else needs it.

        schema = fluss.Schema(pyarrow.schema([("k", pyarrow.int64()), ("v", pyarrow.string())]), ["k"])
        replicas = {"table.replication.factor": str(data.replicas)}
        small = fluss.TableDescriptor(schema, bucket_count=1, properties=replicas)
        return admin.create_table(fluss.TablePath(data.database, request["name"]), small, False)

    return {
        "list-offsets": list_offsets,
        "table-info": lambda _: admin.get_table_info(data.path),
        "list-tables": lambda _: admin.list_tables(data.database),
        "list-partitions": lambda _: admin.list_partition_infos(data.path),
        "create-table": create_table,
        "drop-table": lambda request: admin.drop_table(fluss.TablePath(data.database, request["name"]), True),
        "create-partition": lambda request: admin.create_partition(data.path, data.partition(request["name"])),
        "drop-partition": lambda request: admin.drop_partition(data.path, data.partition(request["name"]), True),
    }
