"""Watches what a long hunt holds on to: memory, open files and the size of a scrape."""

import os
import re
import subprocess
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from figures import to_base
from turns import BINARY, status_mib

MINUTES = int(os.environ.get("MINUTES", "60"))
LOOK_EVERY_SECONDS = 5


def hunt(work: Path) -> None:
    words = ["hunt", "fluss/explore", "--for", f"{MINUTES}m", "--seed", "1", "--listen", "127.0.0.1:0"]
    log = work / "hunt.log"
    with log.open("w") as output:
        process = subprocess.Popen([BINARY, *words, "--out", work / "hunt"], stdout=output, stderr=output)
    looks: list[tuple[float, float, float]] = []
    try:
        end = time.monotonic() + 60 * MINUTES
        while time.monotonic() < end - LOOK_EVERY_SECONDS:
            time.sleep(LOOK_EVERY_SECONDS)
            if process.poll() is not None:
                raise SystemExit(log.read_text())
            for url in re.findall(r"^metrics: (\S+)", log.read_text(), re.MULTILINE):
                with build_opener(ProxyHandler({})).open(url, timeout=30) as page:
                    size = len(page.read()) / 1000
                looks.append((status_mib(process.pid, "VmRSS"), len(os.listdir(f"/proc/{process.pid}/fd")), size))
    finally:
        process.terminate()
        process.wait()
    # Each figure rises and falls with the runs, so the peaks of sixths are compared.
    sixth = len(looks) // 6
    for place, (name, unit) in enumerate([("memory", "MiB"), ("open files", "files"), ("scrape", "kB")]):
        peaks = [max(look[place] for look in looks[n * sixth:(n + 1) * sixth]) for n in range(6)]
        to_base(f"A hunt's {name}, second half to first", peaks[3:], max(peaks[:3]), unit, 1.1)
