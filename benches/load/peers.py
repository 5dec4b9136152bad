"""The load generators that faultgauge is measured against."""

import json
import os
import re
import subprocess
from pathlib import Path

from turns import TURN_SECONDS, Lab, Turn

CLIENT = "1.0.0"
CONNECTIONS = "64"


class JavaClient:
    """One JVM for all rounds, so that it is warm."""

    def __init__(self, work: Path, op: str, rate: int, batch_delay: str) -> None:
        self.op, self.rate, self.batch_delay = op, rate, batch_delay
        self.process: subprocess.Popen[str] | None = None
        jar = work / f"fluss-client-{CLIENT}.jar"
        self.class_path = f"{jar}:{work}"
        if not jar.exists():
            artifact = f"-Dartifact=org.apache.fluss:fluss-client:{CLIENT}"
            fetch = ["mvn", "-q", "-B", "dependency:copy", artifact, f"-DoutputDirectory={work}"]
            subprocess.run(fetch, cwd=work, check=True)
            source = Path(__file__).with_name("BareLoop.java")
            subprocess.run(["javac", "-Xlint:all", "-proc:none", "-cp", jar, "-d", work, source], check=True)

    def __call__(self, lab: Lab) -> Turn:
        if self.process is None:
            server = lab.find("nodes/coordinator-1/server.yaml", r"FLUSS://(\S+)")
            java = ["java", "--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp", self.class_path, "BareLoop"]
            words, pipe = [*lab.enter, *java, server, self.batch_delay, self.op], subprocess.PIPE
            log = open(lab.folder / "peer.log", "w")
            self.process = subprocess.Popen(words, text=True, stdin=pipe, stdout=pipe, stderr=log)
        assert self.process.stdin and self.process.stdout
        print(TURN_SECONDS, self.rate, file=self.process.stdin, flush=True)
        return Turn(*map(float, self.process.stdout.readline().split()))

    def close(self) -> None:
        if self.process:
            self.process.communicate()


def against_nginx(lab: Lab, words: list[str]) -> tuple[str, float]:
    """What the program printed, and its CPU seconds. It gets the core that faultgauge's load has."""
    url = "http://" + lab.find("nodes/server-1/nginx.conf", r"listen (\S+);") + "/"
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    process = subprocess.Popen([*lab.enter, *pinned, *words, url], text=True, stdout=subprocess.PIPE)
    assert process.stdout
    printed = process.stdout.read()
    usage = os.wait4(process.pid, 0)[2]
    return printed, usage.ru_utime + usage.ru_stime


def oha(lab: Lab) -> Turn:
    words = ["oha", "--no-tui", "--output-format", "json", "-c", CONNECTIONS, "-z", f"{TURN_SECONDS}s"]
    printed, cpu_seconds = against_nginx(lab, words)
    return Turn(json.loads(printed)["statusCodeDistribution"]["200"], TURN_SECONDS, cpu_seconds)


def wrk(lab: Lab) -> Turn:
    printed, cpu_seconds = against_nginx(lab, ["wrk", "-t1", "-c", CONNECTIONS, "-d", f"{TURN_SECONDS}s"])
    return Turn(int(re.findall(r"(\d+) requests in", printed)[0]), TURN_SECONDS, cpu_seconds)
