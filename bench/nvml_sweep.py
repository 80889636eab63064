"""The peer: one sweep through nvidia-ml-py of the NVML values that `gpuvet check` reads, or with the argument
`watch` a sweep each second of those that change.

It batches fields as gpuvet does. It reads nothing of the host, and judges nothing.
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import combinations
from typing import Any

import pynvml as nvml  # type: ignore[import]

GPU_FIELDS = [*range(1, 17), 29, 30, 31, 74, 75, 82, 83, 91, 94, 95, 142, 143, 144, 145, 147, 169, 170]
GPU_FIELDS += [*range(173, 183), 185, 189, 190, 226, 227, 230]
LINK_FIELDS = [138, 139, 161, 162, 163, 164, 165, 166]
PLAIN_QUERIES = """UUID Name Serial VbiosVersion InforomImageVersion PciInfo ModuleId Architecture NumaNodeId
    MarginTemperature CurrentClocksEventReasons PerformanceState CurrPcieLinkGeneration CurrPcieLinkWidth
    UtilizationRates MemoryInfo MaxPcieLinkGeneration GpuMaxPcieLinkGeneration MaxPcieLinkWidth PersistenceMode
    VirtualizationMode MigMode RowRemapperHistogram RepairStatus ComputeRunningProcesses
    MPSComputeRunningProcesses""".split()
QUERIES_WITH_ARGUMENTS = [
    ("TemperatureV", 0),
    ("TemperatureThreshold", 2),
    ("TemperatureThreshold", 3),
    ("ClockInfo", 1),
    ("ClockInfo", 2),
    ("MaxClockInfo", 1),
    ("ApplicationsClock", 0),
    ("DefaultApplicationsClock", 0),
    ("MemoryErrorCounter", 0, 0, 7),
    ("MemoryErrorCounter", 1, 0, 7),
    ("CpuAffinityWithinScope", 64, 0),
    ("MemoryAffinity", 64, 0),
]
CHANGING: list[tuple[Any, ...]] = [(name,) for name in PLAIN_QUERIES[9:16] + PLAIN_QUERIES[-2:]]
CHANGING += [query for query in QUERIES_WITH_ARGUMENTS if query[0] in ("TemperatureV", "ClockInfo", "MemoryErrorCounter")]


def ask(query: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return query(*arguments)
    except nvml.NVMLError:
        return None


def fields(gpu: Any, requests: list[Any]) -> list[int | None]:
    return [None if field.nvmlReturn else field.value.ullVal for field in nvml.nvmlDeviceGetFieldValues(gpu, requests)]


def sweep_gpu(gpu: Any) -> list[Any]:
    values: list[Any] = fields(gpu, GPU_FIELDS)
    links = range((values[GPU_FIELDS.index(91)] or 0) & 0xFF)
    values += fields(gpu, [(field, link) for link in links for field in LINK_FIELDS])
    values += [ask(getattr(nvml, f"nvmlDeviceGet{name}"), gpu) for name in PLAIN_QUERIES]
    values += [ask(getattr(nvml, f"nvmlDeviceGet{name}"), gpu, *rest) for name, *rest in QUERIES_WITH_ARGUMENTS]
    fabric = nvml.c_nvmlGpuFabricInfoV_t()
    ask(nvml.nvmlDeviceGetGpuFabricInfoV, gpu, nvml.byref(fabric))
    values.append(fabric.healthMask)
    for link in links:
        values.append(ask(nvml.nvmlDeviceGetNvLinkVersion, gpu, link))
        values.append(ask(nvml.nvmlDeviceGetNvLinkRemoteDeviceType, gpu, link))
        values.append(ask(nvml.nvmlDeviceGetNvLinkRemotePciInfo, gpu, link))
        values += [ask(nvml.nvmlDeviceGetNvLinkErrorCounter, gpu, link, counter) for counter in (2, 3)]
    return values


def poll_gpu(gpu: Any) -> list[Any]:
    values: list[Any] = fields(gpu, GPU_FIELDS)
    links = range((values[GPU_FIELDS.index(91)] or 0) & 0xFF)
    values += fields(gpu, [(field, link) for link in links for field in LINK_FIELDS[:-1]])
    values += [ask(getattr(nvml, f"nvmlDeviceGet{name}"), gpu, *rest) for name, *rest in CHANGING]
    return values + [ask(nvml.nvmlDeviceGetNvLinkErrorCounter, gpu, link, 3) for link in links]


def watch(gpus: list[Any]) -> None:
    print(json.dumps({"answered": sum(value is not None for gpu in gpus for value in poll_gpu(gpu))}), flush=True)
    while True:
        start = time.monotonic()
        for gpu in gpus:
            poll_gpu(gpu)
        time.sleep(max(start + 1 - time.monotonic(), 0))


def main() -> None:
    nvml.nvmlInit()
    gpus = [nvml.nvmlDeviceGetHandleByIndex(index) for index in range(nvml.nvmlDeviceGetCount())]
    if sys.argv[1:] == ["watch"]:
        watch(gpus)
    values = [value for gpu in gpus for value in sweep_gpu(gpu)]
    values += [ask(nvml.nvmlDeviceGetP2PStatus, a, b, 0) for a, b in combinations(gpus, 2)]
    print(json.dumps({"values": len(values), "answered": sum(value is not None for value in values)}))


if __name__ == "__main__":
    main()
