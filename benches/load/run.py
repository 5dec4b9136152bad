"""Measures the load generator against its targets. Name parts to run only those: flat paced http lag memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import peers
from turns import BINARY, Turn, finish, start, take_turns

CORES = sorted(os.sched_getaffinity(0))
PINNED = f'cores = {{ servers = "{",".join(map(str, CORES[:-1]))}", load = "{CORES[-1]}" }}'
MIB = 1 << 20


def fluss(load: str) -> str:
    return f"""
        cluster = {{ system = "fluss", sizing = "production" }}
        data.own = {{ buckets = 6, replicas = 1 }}
        data.peer = {{ buckets = 6, replicas = 1 }}
        load.work = {{ op = "put", data = "own", timeout = "10s", {load} }}
        check.no-lost-writes = false"""


def show(measure: str, found: str, target: str, met: bool | None) -> None:
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"{measure:<46}{found:<52}{target:<14}{verdict}", flush=True)


def ratio(measure: str, rounds: list[list[Turn]], peer: int, of: Callable[[Turn], float], least: float | None) -> None:
    ratios = [of(turns[0]) / of(turns[peer]) for turns in rounds]
    ours, theirs = (median(of(turns[side]) for turns in rounds) for side in (0, peer))
    found = f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f}): {ours:,.0f} to {theirs:,.0f}"
    show(measure, found, f"{least}x" if least else "", least and median(ratios) >= least)


def per_cpu_second(turn: Turn) -> float:
    return turn.operations / turn.cpu_seconds


def against_java(work: Path, name: str, rate: int, batch_delay: str) -> list[list[Turn]]:
    java = peers.JavaClient(work, rate, batch_delay)
    load = f'rate = "{f"{rate}/s" if rate else "max"}", batch_delay = "{batch_delay}"'
    try:
        return take_turns(fluss(load), work / name, [java], slack_seconds=3 if rate else 12)
    finally:
        java.close()


def flat(work: Path) -> None:
    rounds = against_java(work, "flat", 0, "100ms")
    ratio("Rows per CPU second, flat out, to Java", rounds, 1, per_cpu_second, 5)
    ratio("Rows per second, flat out, to Java", rounds, 1, lambda turn: turn.operations / turn.seconds, 1)


def paced(work: Path) -> None:
    rounds = against_java(work, "paced", 20_000, "1ms")
    ratio("Rows per CPU second at 20,000/s, to Java", rounds, 1, per_cpu_second, 3)


def http(work: Path) -> None:
    scenario = f"""
        {PINNED}
        cluster.system = "{Path(__file__).resolve().with_name("nginx.toml")}"
        load.work = {{ op = "get", rate = "max", in_flight = {peers.CONNECTIONS} }}"""
    rounds = take_turns(scenario, work / "http", [peers.oha, peers.wrk], slack_seconds=1)
    ratio("HTTP requests per CPU second, to oha", rounds, 1, per_cpu_second, 1)
    ratio("HTTP requests per CPU second, to wrk", rounds, 2, per_cpu_second, None)


def run_alone(folder: Path, seconds: int, scenario: str) -> dict[str, Any]:
    return finish(start(f'duration = "{seconds}s"\n{scenario}', folder), folder)


def show_record_size(measure: str, folder: Path, summary: dict[str, Any]) -> None:
    size = (folder / "record.bin").stat().st_size / summary["loads"][0]["ok"]
    show(measure, f"{size:.2f} bytes a PutKv", "8", size <= 8)


def lag(work: Path) -> None:
    summary = run_alone(work / "lag", 30, PINNED + fluss('rate = "20000/s", batch_delay = "1ms"'))
    p99 = summary["harness"]["lag_seconds_p99"] * 1000
    show("Scheduling lag at 20,000/s, p99", f"{p99:.2f} ms", "1 ms", p99 < 1)
    show_record_size("Record size at 20,000/s", work / "lag", summary)


def report(folder: Path) -> tuple[float, float]:
    """Its seconds, and its peak memory."""
    started = time.monotonic()
    process = subprocess.Popen([BINARY, "report", folder], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_maxrss * 1024


def memory(work: Path) -> None:
    # Servers keep their data in memory, which ten minutes of full-sized rows would fill.
    scenario = fluss('rate = "max", keys = 100_000, value_bytes = 10')
    short, long = (run_alone(work / f"flat-{seconds}", seconds, scenario) for seconds in (60, 600))
    peaks = [summary["harness"]["peak_rss_bytes"] / MIB for summary in (short, long)]
    show("Peak memory, flat out for 60 s", f"{peaks[0]:.1f} MiB", "64 MiB", peaks[0] <= 64)
    show("The same for 600 s", f"{peaks[1] / peaks[0]:.2f}x: {peaks[1]:.1f} MiB", "1.2x", peaks[1] <= 1.2 * peaks[0])
    show_record_size("Record size, flat out", work / "flat-60", short)
    times = long["loads"][0]["ok"] / short["loads"][0]["ok"]
    pairs = [(report(work / "flat-60"), report(work / "flat-600")) for _ in range(3)]
    slower, larger = (median(after[i] / before[i] for before, after in pairs) for i in (0, 1))
    scaled = slower / times * 10
    found = f"{scaled:.1f}x: {slower:.1f}x for {times:.1f}x the operations"
    show("Time of `report` on ten times the operations", found, "12x", scaled <= 12)
    show("Its memory", f"{larger:.2f}x: {pairs[0][1][1] / MIB:.1f} MiB", "1.2x", larger <= 1.2)


PARTS = {part.__name__: part for part in (flat, paced, http, lag, memory)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys() or len(CORES) < 2:
        raise SystemExit(f"{__doc__} It needs two cores.")
    show("Measure", "Median (range): faultgauge to peer", "Target", None)
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(folder))
