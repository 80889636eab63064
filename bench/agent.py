"""What `gpuvet agent` costs, and how fast it answers. bench.py runs each part inside a simulated machine."""

import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TRIALS = 12
FAULTS = "".join(
    f'fault.xid{n} = {{ start = "demand", log = ["NVRM: Xid (PCI:{{gpu{n % 8}.xid}}): {(13, 31)[n // 8]}, trial {n}"] }}\n'
    for n in range(TRIALS)
)
FAULTS += """fault.down = { start = "demand", link.2.5.state = 0 }
fault.storm = { start = "demand", log_per_second = 10000, log = ["NVRM: Xid (PCI:{gpu1.xid}): 13, pid=7, name=a, storm"] }
"""


def family(pid: int) -> list[Path]:
    children = (child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split())
    return [Path(f"/proc/{each}") for each in (pid, *children)]


def cpu_seconds(pid: int) -> float:
    """By each process's CPU clock, which also holds its threads that have ended."""
    return sum(time.clock_gettime(~int(process.name) << 3 | 2) for process in family(pid))


def mebibytes(pid: int, kind: str = "Pss") -> float:
    try:
        lines = [line for process in family(pid) for line in (process / "smaps_rollup").read_text().splitlines()]
    except (ProcessLookupError, FileNotFoundError):  # a child was being replaced
        time.sleep(1)
        return mebibytes(pid, kind)
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{kind}:")) / 1024


def cost(pid: int, seconds: int, each_second: Callable[[int], object] = lambda _: None) -> str:
    start, before = time.monotonic(), cpu_seconds(pid)
    for second in range(seconds):
        each_second(second)
        time.sleep(1)
    used = (cpu_seconds(pid) - before) / (time.monotonic() - start)
    return f"{used * 1000:.2f} ms of CPU a second, {mebibytes(pid):.1f} MiB"


class Agent:
    def __init__(self, process: "subprocess.Popen[bytes]", state: Path) -> None:
        self.pid, self.state = process.pid, state
        while "serving" not in (state / "log").read_text():
            time.sleep(0.05)
        address = (state / "log").read_text().split("http://")[1].split(";")[0]
        self.connection = http.client.HTTPConnection(address)
        self.headers = {"Authorization": "Bearer " + (state / "agent" / "token").read_text().strip()}
        while b"ok" not in self.get("/healthz"):
            time.sleep(0.1)

    def get(self, path: str) -> bytes:
        try:
            self.connection.request("GET", path, headers=self.headers)
            return self.connection.getresponse().read()
        except ConnectionError:  # it was idle for too long
            self.connection.close()
            return self.get(path)

    def seconds_until(self, fault: str, path: str, text: bytes) -> float:
        time.sleep(random.random())
        start = time.perf_counter()
        with subprocess.Popen(["gpuvet-sim", "fault", fault, "start"]):
            while text not in self.get(path):
                time.sleep(0.005)
            return time.perf_counter() - start


@contextmanager
def running(*options: str) -> Iterator[Agent]:
    with tempfile.TemporaryDirectory() as state, open(f"{state}/log", "w") as log:
        os.environ["GPUVET_STATE"] = state
        with subprocess.Popen(["gpuvet", "agent", "--listen", "127.0.0.1:0", *options], stderr=log) as process:
            try:
                yield Agent(process, Path(state))
            finally:
                process.terminate()


def row(what: str, result: str) -> None:
    print(f"  {what:<48}{result}", flush=True)


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds) * 1000:.2f} ms, at most {max(seconds) * 1000:.2f}"


def timed(action: Callable[[], object], runs: int, pause: float = 0.02) -> str:
    seconds = []
    for _ in range(runs):
        time.sleep(pause)
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return spread(seconds)


def command(*words: str) -> Callable[[], object]:
    return lambda: subprocess.run(["gpuvet", *words], stdout=subprocess.DEVNULL)


def live() -> None:
    with subprocess.Popen([sys.executable, str(HERE / "nvml_sweep.py"), "watch"], stdout=subprocess.PIPE) as peer:
        values = json.loads(peer.stdout.readline() if peer.stdout else "{}")["answered"]
        row(f"nvidia-ml-py, {values} values a second", cost(peer.pid, 30))
        peer.terminate()
    # A short time to clear also has it learn its baseline, which adds to the cost.
    with running("--clear-after", "1s") as agent:
        time.sleep(5)
        prefixes = (b"gpuvet_gpu_", b"gpuvet_link_", b"gpuvet_pci_", b"gpuvet_port_")
        values = sum(line.startswith(prefixes) and b"_info{" not in line for line in agent.get("/metrics").splitlines())
        row(f"agent, {values} values, scraped every 15 s", cost(agent.pid, 60, lambda n: n % 15 or agent.get("/metrics")))
        sources: list[dict[str, Any]] = json.loads(agent.get("/api/v1/status"))["sources"]
        stretched = [f"{s['name']} {s['interval']} s" for s in sources if 1 < s["interval"] < 10]
        row("Sources that it stretched", ", ".join(stretched) or "none")
        row("GET /metrics", timed(lambda: agent.get("/metrics"), 101))
        row("GET /api/v1/report", timed(lambda: agent.get("/api/v1/report"), 21))
        row("gpuvet check", timed(command("check"), 21))
        xids = [agent.seconds_until(f"xid{n}", "/api/v1/report", b"trial %d" % n) for n in range(TRIALS)]
        row("From an Xid to the report", spread(xids))
        links = []
        for _ in range(TRIALS):
            links.append(agent.seconds_until("down", "/metrics", b'finding{rule="nvlink.down"'))
            subprocess.run(["gpuvet-sim", "fault", "down", "stop"])
            while b'finding{rule="nvlink.down"' in agent.get("/metrics"):
                time.sleep(0.1)
        row("From a lost link to its finding", spread(links))
        subprocess.run(["gpuvet-sim", "fault", "storm", "start"])
        row("In a storm of 10,000 Xids a second", cost(agent.pid, 10))


def soak(days: int) -> None:
    """The machine's clocks run fast, this script's too."""
    with running("--budget", "100") as agent:
        for day in range(1, days + 1):
            end = time.monotonic() + 86400
            while time.monotonic() < end:
                agent.get("/metrics")
                time.sleep(60)
            memory = f"{mebibytes(agent.pid):.1f} MiB, {mebibytes(agent.pid, 'Pss_Anon'):.1f} of it not code"
            size = sum(file.stat().st_size for file in (agent.state / "agent").iterdir()) / 1e6
            points = json.loads(agent.get("/api/v1/series?signal=power&device=0&since=1h"))["series"][0]["points"]
            row(f"Day {day}: {len(points):,} samples in its last hour", f"{memory}; history {size:.1f} MB")


def simulate(title: str, options: list[str], *part: str) -> None:
    print(title, flush=True)
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as scenario:
        scenario.write('base = "h100-noisy"\n' + FAULTS)
        scenario.flush()
        subprocess.run(["gpuvet-sim", "run", *options, scenario.name, "--", sys.executable, __file__, *part], check=True)


def measure_cost() -> None:
    for delay in ("0", "1000"):
        simulate(f"The agent on the simulated h100-noisy, {delay} us added to each NVML call", ["--delay-us", delay], "live")


def measure_week() -> None:
    simulate("A week on the simulated h100-noisy, 1,000 times as fast", ["--speed", "1000"], "7")


if __name__ == "__main__":
    live() if sys.argv[1] == "live" else soak(int(sys.argv[1]))
