"""Times whole gpuvet commands beside their peers. `./dev bench` runs it."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import agent
import hub
import logs

Command = list[str]
HERE = Path(__file__).resolve().parent


def seconds(command: Command) -> float:
    start = time.perf_counter()
    status = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
    if status not in (0, 1, 2):
        raise SystemExit(f"{command} exited with {status}")
    return time.perf_counter() - start


def medians(commands: list[Command], runs: int) -> list[float]:
    """The commands take turns, so that a busy moment slows them all alike."""
    rounds = [[seconds(command) for command in commands] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds)]


def calls_made(command: Command) -> int:
    def so_far() -> int:
        return int(subprocess.check_output(["gpuvet-sim", "calls"]).split()[0])

    before = so_far()
    seconds(command)
    return so_far() - before


def time_on_this_machine(runs: int, commands: list[Command]) -> None:
    calls = [calls_made(command) for command in commands]
    print(json.dumps(list(zip(medians(commands, runs), calls))))


def simulated(scenario: str, runs: int, commands: list[Command], delay_us: int = 0) -> list[tuple[float, int]]:
    launcher = ["gpuvet-sim", "run", "--delay-us", str(delay_us), scenario, "--"]
    output = subprocess.check_output([*launcher, sys.executable, __file__, str(runs), json.dumps(commands)])
    return [(taken, calls) for taken, calls in json.loads(output)]


def row(what: str, taken: float, note: str = "") -> None:
    print(f"  {what:<58}{taken * 1000:>9.1f} ms  {note}".rstrip(), flush=True)


def live() -> None:
    check = ["gpuvet", "check", "--window", "0"]
    for delay_us, runs in ((0, 41), (1000, 3)):
        print(f"Simulated h100, {delay_us} us added to each NVML call")
        ours, peer = simulated("h100", runs, [check, [sys.executable, str(HERE / "nvml_sweep.py")]], delay_us)
        row("gpuvet check --window 0", ours[0], f"{ours[1]} calls; {ours[0] / peer[0]:.2f} of the peer's time")
        row("nvidia-ml-py sweep", peer[0], f"{peer[1]} calls")

    print("Other commands and simulated machines")
    others = [("b200", [*check, "--json"]), ("gb200", ["gpuvet", "topo", "--window", "0"])]
    others += [("a100", ["gpuvet", "snapshot", "--window", "0"]), ("b300-degraded", check[:2])]
    others += [("h100-hang", check[:2]), ("h100-driver-hang", check[:2])]
    for scenario, command in others:
        taken, calls = simulated(scenario, 21 if "--window" in command else 1, [command])[0]
        row(f"{scenario}: {' '.join(command)}", taken, f"{calls} calls")


def peak_megabytes(command: Command) -> float:
    """By GNU time: a child of Python starts out with Python's own memory on its account."""
    timed = subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(timed.stderr.split()[-1]) * 1024 / 1e6


def saved(folder: Path) -> None:
    print("Saved input")
    data = HERE.parent / "tests" / "data"
    paste = folder / "paste"
    paste.write_bytes(b"".join((data / name).read_bytes() for name in ("table.txt", "topo.txt", "nccl.log")))
    row("explain: a paste of table, matrix and NCCL log", medians([["gpuvet", "explain", str(paste)]], 41)[0])
    row("explain: a sample of every format", medians([["gpuvet", "explain", str(data)]], 41)[0])

    snapshots = folder / "snapshots"
    snapshots.mkdir()
    snapshot = subprocess.check_output(["gpuvet-sim", "run", "h100", "--", "gpuvet", "snapshot", "--window", "0.1"])
    for node in range(1000):
        (snapshots / f"{node}.json").write_bytes(snapshot.replace(b"sim-h100", b"sim-%d" % node))
    row("explain: 1 snapshot of h100", medians([["gpuvet", "explain", str(snapshots / "0.json")]], 41)[0])
    for option in ("", "--json"):
        command = ["gpuvet", "explain", *option.split(), str(snapshots)]
        row(f"explain: 1,000 snapshots {option}", medians([command], 3)[0], f"{peak_megabytes(command):.0f} MB")

    log = folder / "log"
    events = "NVRM|SXid|AER|mlx5|DMAR"
    for what, lines, size, pattern in (
        ("1 GB syslog with rare events", logs.syslog(), 10**9, events),
        ("100 MB of Xids alone", logs.xid_storm(), 10**8, events),
        ("1 GB NCCL log of 1,024 ranks, set-up only", logs.nccl(collectives=0), 10**9, "NCCL INFO"),
        ("1 GB NCCL log of 1,024 ranks, with collectives", logs.nccl(collectives=500), 10**9, "NCCL INFO"),
    ):
        logs.write(log, lines, size)
        command = ["gpuvet", "explain", str(log)]
        ours, peer = medians([command, ["rg", "-c", pattern, str(log)]], 5)
        note = f"{peak_megabytes(command):.0f} MB; {ours / peer:.1f} times the {peer * 1000:.0f} ms of rg -c"
        row(f"explain: {what}", ours, note)


def main() -> None:
    if sys.argv[1].isdigit():
        time_on_this_machine(int(sys.argv[1]), json.loads(sys.argv[2]))
        return
    build = Path(sys.argv[1]).resolve()
    os.environ["PATH"] = f"{build}:{build / 'sim'}:{build / 'tests'}:{os.environ['PATH']}"
    parts = sys.argv[2:] or ["check", "explain", "agent", "hub"]
    if "check" in parts:
        live()
    if "explain" in parts:
        with tempfile.TemporaryDirectory() as folder:
            saved(Path(folder))
    if "agent" in parts:
        agent.measure_cost()
    if "hub" in parts:
        hub.measure()
    if "week" in parts:
        agent.measure_week()


if __name__ == "__main__":
    main()
