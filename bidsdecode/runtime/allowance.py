"""The memory that this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MB = 2**20


def available_bytes(system: Path = Path("/")) -> int:
    """The least of the machine's memory, its cgroups' limits, and what SLURM granted."""
    return min(psutil.virtual_memory().total, *_cgroup_limits(system), _slurm_limit())


def _cgroup_limits(system: Path) -> Iterator[int]:
    """A limit on any group above this process's applies too. A container sees its own at the top."""
    listed = system / "proc/self/cgroup"
    if not listed.exists():
        return
    for line in listed.read_text(encoding="utf-8").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 2 has one tree, and names no controller.
        tree, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):
                yield int((system / "sys/fs/cgroup" / tree / folder / name).read_bytes())


def _slurm_limit() -> int:
    def number(name: str) -> int:
        text = os.environ.get(f"SLURM_{name}", "")
        return int(text) if text.isdigit() else 0

    cores = number("CPUS_PER_TASK") or number("CPUS_ON_NODE") or 1
    # To SLURM, 0 means all of the node's memory.
    granted = number("MEM_PER_NODE") or number("MEM_PER_CPU") * cores
    return granted * MB or psutil.virtual_memory().total
