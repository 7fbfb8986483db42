"""Runs with little memory, stack and CPU time, so that what is slow or greedy fails."""

import os
import resource
import subprocess
import sys

from harness.command import HANG_SECONDS, IPUSIM, ROOT


def _run(command, mebibytes=512, cpu_seconds=10):
    """The caps are several times what is needed. A tile's memory counts, touched or not."""

    def set_caps():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20,) * 2)
        # Each core would get a thread, with memory of its own.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    return subprocess.run(
        list(map(str, command)),
        env={**os.environ, "PYTHONPATH": str(ROOT / "python")},
        preexec_fn=set_caps,
        capture_output=True,
        errors="replace",
        timeout=HANG_SECONDS,
        check=False,
    )


def capped(*arguments, **caps):
    return _run([IPUSIM, *arguments], **caps)


def capped_python(script, **caps):
    return _run([sys.executable, "-c", script], **caps)
