"""Measures the load generator against its targets, on at least two cores."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import peers
from figures import show, to_base, to_peer
from hunt import hunt
from turns import BINARY, Turn, finish, harness_processes, launch, start, status_mib, take_turns

CORES = sorted(os.sched_getaffinity(0))
PINNED = f'cores = {{ servers = "{",".join(map(str, CORES[:-1]))}", load = "{CORES[-1]}" }}'
MIB = 1 << 20
# For a figure that takes a run of its own.
RUNS = 3


def fluss(load: str, op: str = "put", replicas: int = 1) -> str:
    data = f'{{ buckets = 6, replicas = {replicas}, log = {"true" if op == "append" else "false"} }}'
    return f"""
        cluster = {{ system = "fluss", sizing = "production" }}
        data = {{ own = {data}, peer = {data} }}
        load.work = {{ op = "{op}", data = "own", timeout = "10s", {load} }}
        check.no-lost-writes = false
        check.no-write-applied-twice = false"""


def per_cpu_second(rounds: list[list[Turn]], side: int) -> list[float]:
    return [turns[side].operations / turns[side].cpu_seconds for turns in rounds]


def cheaper(measure: str, rounds: list[list[Turn]], least: float, peer: int = 1) -> None:
    to_peer(measure, per_cpu_second(rounds, 0), per_cpu_second(rounds, peer), least)


def against_java(folder: Path, rate: int = 0, op: str = "put", replicas: int = 1) -> list[list[Turn]]:
    batch_delay = "1ms" if rate else "100ms"
    java = peers.JavaClient(folder.parent, op, rate, batch_delay)
    load = f'rate = "{f"{rate}/s" if rate else "max"}", batch_delay = "{batch_delay}"'
    try:
        return take_turns(fluss(load, op, replicas), folder, [java], slack_seconds=3 if rate else 12)
    finally:
        java.close()


def flat(work: Path) -> None:
    rounds = against_java(work / "flat")
    cheaper("PutKv rows per CPU second, flat out, to Java", rounds, 10)
    ours, theirs = ([turns[side].operations / turns[side].seconds for turns in rounds] for side in (0, 1))
    to_peer("PutKv rows per second, flat out, to Java", ours, theirs, 1)


def whole(work: Path) -> None:
    java = median(per_cpu_second(against_java(work / "replicated", replicas=3), 1))
    words = ["fluss/steady", "--set", "duration=30s", "--set", "load.writes.rate=max"]
    folders = [work / f"whole-{n}" for n in range(RUNS)]
    runs = [finish(launch(words, folder), folder) for folder in folders]
    ours = [run["loads"][0]["ok"] / run["harness"]["cpu_seconds"] for run in runs]
    to_peer("Rows per CPU second of a whole run, to Java", ours, [java] * RUNS, 4)


def paced(work: Path) -> None:
    cheaper("PutKv rows per CPU second at 20,000/s, to Java", against_java(work / "paced", 20_000), 5)


def append(work: Path) -> None:
    cheaper("Appended rows per CPU second, to Java", against_java(work / "append", op="append"), 5)


def http(work: Path) -> None:
    scenario = f"""
        {PINNED}
        cluster.system = "{Path(__file__).resolve().with_name("nginx.toml")}"
        load.work = {{ op = "get", rate = "max", in_flight = {peers.CONNECTIONS} }}"""
    rounds = take_turns(scenario, work / "http", [peers.oha, peers.wrk], slack_seconds=1)
    cheaper("HTTP requests per CPU second, to oha", rounds, 1)
    cheaper("HTTP requests per CPU second, to wrk", rounds, 0.9, peer=2)


def show_record_size(measure: str, folder: Path, summary: dict[str, Any]) -> None:
    to_base(measure, [(folder / "record.bin").stat().st_size / summary["loads"][0]["ok"]], 8, "bytes")


def lag(work: Path) -> None:
    scenario = f'duration = "20s"\n{PINNED}' + fluss('rate = "20000/s", batch_delay = "1ms"')
    folders = [work / f"lag-{n}" for n in range(RUNS)]
    runs = [finish(start(scenario, folder), folder) for folder in folders]
    to_base("Scheduling lag at 20,000/s, p99", [run["harness"]["lag_seconds_p99"] * 1000 for run in runs], 1, "ms")
    show_record_size("One write in the record, at 20,000/s", folders[0], runs[0])


def report(folder: Path) -> tuple[float, float]:
    """Its seconds, and its peak memory."""
    started = time.monotonic()
    process = subprocess.Popen([BINARY, "report", folder], stdout=subprocess.DEVNULL)
    # What `wait4` reports would never be less than this script's own memory.
    peak = 0.0
    while process.poll() is None:
        with suppress(IndexError):
            peak = status_mib(process.pid, "VmHWM")
        time.sleep(0.002)
    assert process.returncode == 0
    return time.monotonic() - started, peak


def read_until(run: subprocess.Popen[str], words: str) -> None:
    assert run.stderr
    said = []
    for line in run.stderr:
        if words in line:
            return
        said.append(line)
    raise SystemExit("".join(said))


def run_flat_out(folder: Path, seconds: int) -> tuple[dict[str, Any], float]:
    """Its summary, and the MiB that it held at the end of its load, with each shared page counted once."""
    # Servers keep their data in memory, which minutes of full-sized rows would fill.
    run = start(f'duration = "{seconds}s"' + fluss('rate = "max", keys = 100_000, value_bytes = 10'), folder)
    read_until(run, "the run is over")
    held = sum(status_mib(pid, "Pss", "smaps_rollup") for pid in harness_processes(run.pid))
    return finish(run, folder), held


def memory(work: Path) -> None:
    short = [run_flat_out(work / f"short-{n}", 30) for n in range(RUNS)]
    long, _ = run_flat_out(work / "long", 300)
    peaks = [summary["harness"]["peak_rss_bytes"] / MIB for summary, _ in short]
    to_base("Peak memory, flat out for 30 s", peaks, 32, "MiB")
    to_base("Memory with shared pages counted once", [held for _, held in short], 32, "MiB", None)
    to_base("Peak memory after 300 s, to that after 30 s", [long["harness"]["peak_rss_bytes"] / MIB], median(peaks),
            "MiB", 1.05)
    show_record_size("One write in the record, flat out", work / "long", long)
    times = long["loads"][0]["ok"] / short[0][0]["loads"][0]["ok"]
    before, after = ([report(work / name) for _ in range(RUNS)] for name in ("short-0", "long"))
    scaled = [seconds * 10 / times for seconds, _ in after]
    to_base("Time of `report`, for ten times the operations", scaled, median(it[0] for it in before), "s", 12)
    to_base("Its memory", [mib for _, mib in after], median(it[1] for it in before), "MiB", 1.2)


def start_up(work: Path) -> None:
    def seconds(folder: Path) -> float:
        began = time.monotonic()
        run = launch(["fluss/steady", "--set", "duration=1s"], folder)
        read_until(run, "the run begins")
        took = time.monotonic() - began
        finish(run, folder)
        return took

    # The first run warms the cache.
    times = [seconds(work / f"start-{n}") for n in range(6)][1:]
    to_base("From the command to the first operation", times, 10, "s", 0.5)


USUAL = {part.__name__: part for part in (start_up, flat, whole, paced, append, http, lag, memory)}
PARTS = {**USUAL, "hunt": hunt}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys() or len(CORES) < 2:
        raise SystemExit(f"{__doc__} Name parts to run only those: {' '.join(PARTS)}.")
    show("Measure", "Median ratio (range): faultgauge to peer or base", "Target")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or USUAL:
            PARTS[name](Path(folder))
