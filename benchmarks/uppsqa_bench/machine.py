"""The hardware and software that a benchmark ran on."""

import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from uppsqa_edge.runtime import available_cpus, onnxruntime

INT8_FEATURES = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


def describe() -> dict[str, str | int]:
    cpuinfo = _text("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)", cpuinfo, re.MULTILINE)
    board = _text("/proc/device-tree/model").strip("\0")
    return {
        "cpu": board
        or (named[1] if named else _output("sysctl", "-n", "machdep.cpu.brand_string") or platform.processor()),
        "features": " ".join(feature for feature in INT8_FEATURES if feature in cpuinfo.split()),
        "cpus": available_cpus(),
        "gpu": _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "uppsqa-edge": version("uppsqa-edge"),
        "onnxruntime": onnxruntime.__version__,
        "numpy": np.__version__,
    }


def peak_memory_mb() -> float | None:
    """This process's peak resident memory; None on Windows."""
    # Linux's getrusage would include the peak of the process that started this one.
    if found := re.search(r"VmHWM:\s*(\d+)", _text("/proc/self/status")):
        return int(found[1]) * 1024 / 1e6
    if sys.platform != "darwin":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text()
    return ""


def _output(*command: str) -> str:
    run = shutil.which(command[0]) and subprocess.run(command, capture_output=True, text=True)
    return run.stdout.strip() if run and run.returncode == 0 else ""
