"""What `gpuvet hub` costs, and how fast it answers, under gpuvet-load."""

import http.client
import json
import os
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

from agent import cost, row, spread, timed

HERE = Path(__file__).resolve().parent


def certify(folder: Path) -> list[str]:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{folder}/key"]
    name = ["-subj", "/CN=hub", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", "-x509", *key, *name, "-out", f"{folder}/cert"], check=True, capture_output=True)
    return ["--tls-cert", f"{folder}/cert", "--tls-key", f"{folder}/key"]


def measure_under(load: "subprocess.Popen[str]", hub: int, folder: Path, url: str, nodes: int) -> None:
    address, tls = url.split("://")[1], url.startswith("https")
    trust = ssl.create_default_context(cafile=folder / "cert") if tls else None
    connection = http.client.HTTPSConnection(address, context=trust) if tls else http.client.HTTPConnection(address)
    headers = {"Authorization": "Bearer " + (folder / "hub" / "reader-token").read_text().strip()}

    def get(path: str) -> bytes:
        connection.request("GET", f"/api/v1/{path}", headers=headers)
        response = connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise SystemExit(f"{path}: {body!r}")
        return body

    def break_link(node: int) -> None:
        print(node, file=load.stdin, flush=True)

    if not load.stdout or load.stdout.readline() != "ready\n":
        raise SystemExit("the load did not start")
    for node in range(100, nodes, 100):
        break_link(node)
    row("The hub, with one browser polling", cost(hub, 60, lambda second: second % 2 or get("fleet")))
    fleet = get("fleet")
    silent = sum(node["state"] == "silent" for node in json.loads(fleet)["nodes"])
    row(f"The fleet, {len(fleet) / 1e6:.1f} MB, {silent} silent", timed(lambda: get("fleet"), 5, pause=1.1))
    row("One node's report", timed(lambda: get("report?node=load-00007"), 9))
    row("One signal of its GPUs", timed(lambda: get("series?node=load-00007&signal=power"), 9))
    row("The fleet's events", timed(lambda: get("events"), 5))
    seconds = []
    for node in range(1, 9):
        start = time.perf_counter()
        break_link(node)
        while b'"nodes":["load-%05d"]' % node not in get("fleet"):
            time.sleep(0.05)
        seconds.append(time.perf_counter() - start)
    row("From a node's report of a fault to the fleet", spread(seconds))
    if not tls:
        link = subprocess.check_output(["gpuvet", "link", "--state", str(folder)], text=True).strip()
        page = subprocess.check_output(["node", str(HERE.parent / "web/tests/fleet-speed.mjs"), link], text=True)
        row("The fleet page in Chromium", page.strip())


def measure_fleet(nodes: int, tls: bool = False, store: str = "") -> None:
    print(f"A hub of {nodes:,} nodes on {'ClickHouse' if store else 'SQLite'}{', over TLS' if tls else ''}", flush=True)
    with tempfile.TemporaryDirectory() as name, open(f"{name}/log", "w") as log:
        folder = Path(name)
        subprocess.run(["gpuvet-sim", "run", "h100-noisy", "--", "gpuvet", "snapshot", "-o", f"{name}/node"], stderr=log)
        options = [*(certify(folder) if tls else []), *(["--store", store, "--site", folder.name] if store else [])]
        with subprocess.Popen(["gpuvet", "hub", "--state", name, "--listen", "127.0.0.1:0", *options], stderr=log) as hub:
            try:
                while "signin" not in (folder / "log").read_text():
                    time.sleep(0.05)
                url = (folder / "log").read_text().split("serving ")[1].split(";")[0]
                command = ["gpuvet-load", url, f"{name}/hub/join-token", f"{name}/node", str(nodes)]
                command += [f"{name}/cert"] if tls else []
                with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as load:
                    measure_under(load, hub.pid, folder, url, nodes)
            finally:
                hub.terminate()


def measure() -> None:
    """BENCH_CLICKHOUSE may give the URL of a ClickHouse for the large fleet."""
    measure_fleet(1000)
    measure_fleet(12500, store=os.environ.get("BENCH_CLICKHOUSE", ""))
    measure_fleet(12500, tls=True)
