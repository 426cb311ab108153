"""The memory limit, and stopping on a signal."""

import signal
import subprocess
import sys

import psutil
import pytest

from bidsdecode.runtime.allowance import MB, available_bytes
from tests.support import QUICK


@pytest.fixture(autouse=True)
def outside_slurm(monkeypatch):
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_PER_TASK", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 300 * MB}),
        ("0::/", {"memory.max": 300 * MB}),
        ("5:cpu:/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": 300 * MB}),
    ],
)
def test_the_limit_of_a_cgroup_is_found(tmp_path, groups, files):
    content = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (content | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert available_bytes(tmp_path) == 300 * MB


def test_slurms_grant_is_the_default_limit(cli, simulated, out, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "50")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    cli(simulated, out, "participant", *QUICK).refused(64, "limit is 150 MB")


@pytest.mark.parametrize("analysis", ["decode", "timecourse", "searchlight"])
def test_permutations_that_cannot_fit_are_refused_at_the_start(cli, simulated, out, analysis):
    flags = "--analysis", analysis, "--permutations", "100000", "--mem-mb", "500"
    cli(simulated, out, "participant", *flags).refused(64, "--mem-mb")
    assert not out.exists()


BUSY = """
import os, time
from bidsdecode.runtime.interruption import stopping_on_signals
from bidsdecode.runtime.workers import Workers

def task(number):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

with stopping_on_signals():
    list(Workers(2, threads={threads}).map(task, range(6)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked on Linux alone.")
@pytest.mark.parametrize(("sent", "threads"), [(signal.SIGTERM, False), (signal.SIGINT, True)])
def test_a_signal_to_the_program_ends_its_busy_workers(sent, threads):
    job = subprocess.Popen(
        [sys.executable, "-c", BUSY.format(threads=threads)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    workers = [psutil.Process(int(job.stdout.readline())) for _ in range(2)]
    job.send_signal(sent)
    further, said = job.communicate(timeout=60)
    assert (job.returncode, further) == (128 + sent, b"")
    assert said.startswith(b"Interrupted") and b"Traceback" not in said
    assert not any(one.is_running() and one.status() != "zombie" for one in workers)
