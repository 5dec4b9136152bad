"""Runs faultgauge and its peers in turns, against the same servers in one lab."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

BINARY = Path(os.environ.get("FAULTGAUGE", Path(__file__).parents[2] / "target/release/faultgauge"))
TURN_SECONDS = 6
WARM_ROUNDS = 2
ROUNDS = int(os.environ.get("ROUNDS", "5"))


@dataclass
class Turn:
    operations: float
    seconds: float
    cpu_seconds: float


@dataclass
class Lab:
    folder: Path
    # Words that run a program on the lab's network.
    enter: list[str]

    def find(self, file: str, pattern: str) -> str:
        return str(re.findall(pattern, (self.folder / file).read_text())[0])


class Peer(Protocol):
    def __call__(self, lab: Lab) -> Turn: ...


def launch(words: list[str], folder: Path) -> subprocess.Popen[str]:
    command = [str(BINARY), "run", *words, "--out", str(folder)]
    return subprocess.Popen(command, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def start(scenario: str, folder: Path) -> subprocess.Popen[str]:
    folder.with_suffix(".toml").write_text(scenario)
    return launch([str(folder.with_suffix(".toml"))], folder)


def finish(run: subprocess.Popen[str], folder: Path) -> dict[str, Any]:
    said = run.communicate()[1]
    if not (folder / "summary.json").exists():
        raise SystemExit(said)
    summary: dict[str, Any] = json.loads((folder / "summary.json").read_text())
    if run.returncode != 0:
        raise SystemExit(f"{folder.name}: {summary['reason']}")
    return summary


def harness_processes(pid: int) -> list[int]:
    """The outer process, the one that waits, the lab's PID 1, and the one that makes the run."""
    pids = [pid]
    for _ in range(3):
        pids.append(int(Path(f"/proc/{pids[-1]}/task/{pids[-1]}/children").read_text().split()[0]))
    return pids


def status_mib(pid: int, field: str, file: str = "status") -> float:
    return int(re.findall(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)[0]) / 1024


def cpu_seconds(pids: list[int]) -> float:
    # The id of a process's CPU clock, as clock_getcpuclockid(3) makes it.
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def take_turns(scenario: str, folder: Path, peers: list[Peer], slack_seconds: int) -> list[list[Turn]]:
    """For each round after the warm-up: faultgauge's turn with its load `work`, then each peer's.

    The slack is for a peer to start, and to finish what it has in flight.
    """
    rest = len(peers) * (TURN_SECONDS + slack_seconds)
    rounds = range(WARM_ROUNDS + ROUNDS)
    lines = [f'duration = "rest-{rounds[-1]}.end"', scenario]
    for n in rounds:
        after = f"rest-{n - 1}.end" if n else ""
        at = f"{after} + {TURN_SECONDS}s".removeprefix(" + ")
        lines.append(f'step.rest-{n} = {{ at = "{at}", idle = "work", for = "{rest}s" }}')
        window = f"{after}..rest-{n}.start"
        lines.append(f'check.turn-{n} = {{ measure = "throughput", stat = "total", over = "{window}", min = 1 }}')
    run = start("\n".join(lines), folder)
    assert run.stderr
    cpu: list[float] = []
    theirs: list[list[Turn]] = []
    before = 0.0
    try:
        for line in run.stderr:
            if "connected but idle" in line:
                pids = harness_processes(run.pid)
                rest_ends = time.monotonic() + rest
                # The record is flushed and read twice a second, and that work belongs to the turn.
                time.sleep(0.8)
                cpu.append(cpu_seconds(pids) - before)
                lab = Lab(folder, ["nsenter", "--preserve-credentials", "-U", "-n", "-t", str(pids[-1])])
                theirs.append([peer(lab) for peer in peers])
                spare = rest_ends - 0.5 - time.monotonic()
                if spare < 0 and len(cpu) >= WARM_ROUNDS:
                    raise SystemExit(f"A peer ran into faultgauge's turn: {theirs[-1]}. Is the machine busy?")
                time.sleep(max(spare, 0))
                before = cpu_seconds(pids)
            elif line.startswith("error"):
                raise SystemExit(line + run.stderr.read())
    except BaseException:
        run.kill()
        raise
    done = {check["name"]: check["value"] for check in finish(run, folder)["checks"]}
    return [[Turn(done[f"turn-{n}"], TURN_SECONDS, cpu[n]), *theirs[n]] for n in rounds[WARM_ROUNDS:]]
