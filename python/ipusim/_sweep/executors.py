"""Where points run. Each generator yields outcomes as they come, and starts no more if closed."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any

from ipusim._errors import Error
from ipusim._sweep.point import CRASHED, Job, Outcome, failure

Work = Mapping[str, dict[str, Any]]
"""Compile settings, by their key."""
Outcomes = Generator[tuple[str, Outcome], None, None]

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 10


def run_in_process(
    job: Job,
    settings: dict[str, Any],
    threads: int = 1,
    on_start: Callable[[subprocess.Popen[bytes]], None] | None = None,
) -> Outcome:
    """Whatever becomes of the process costs only this point.

    Unlike multiprocessing, this neither forks a threaded program nor imports its __main__ again.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-c", "from ipusim._sweep.point import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0,  # Ctrl-C is for the sweep, and is not the point's failure
    ) as child:
        assert child.stdin is not None and child.stdout is not None
        if on_start is not None:
            on_start(child)
        try:
            pickle.dump((job, settings, threads), child.stdin)
            child.stdin.flush()
        except BrokenPipeError:
            with suppress(BrokenPipeError):
                child.stdin.close()
        answer = child.stdout.read()
        status = child.wait()
    if status == 0:
        return dict(pickle.loads(answer))
    if status > 0:
        return failure(CRASHED, f"its process ended with status {status}; see its stderr")
    advice = "; the computer may be short of memory" if -status == signal.SIGKILL else ""
    return failure(CRASHED, f"its process got signal {-status}{advice}")


def on_local_processes(job: Job, work: Work, jobs: int | None) -> Outcomes:
    cores = len(os.sched_getaffinity(0))
    jobs = min(jobs or cores, len(work))
    children: list[subprocess.Popen[bytes]] = []
    stopping = threading.Event()

    def watch(child: subprocess.Popen[bytes]) -> None:
        children.append(child)
        if stopping.is_set():
            child.kill()

    pool = ThreadPoolExecutor(jobs)
    try:
        keys = {
            pool.submit(run_in_process, job, settings, max(cores // jobs, 1), watch): key
            for key, settings in work.items()
        }
        for future in as_completed(keys):
            yield keys[future], future.result()
    finally:
        stopping.set()
        pool.shutdown(wait=False, cancel_futures=True)
        for child in children:
            child.kill()
        pool.shutdown()


def on_dask(job: Job, work: Work, executor: Any) -> Outcomes:
    """`executor` is a scheduler's address, or a client that stays open."""
    try:
        import distributed
    except ImportError as error:
        raise Error("a sweep on Dask needs its package: pip install 'ipusim[dask]'") from error

    if isinstance(executor, distributed.Client):
        yield from _through_client(job, work, executor)
        return
    try:
        client = distributed.Client(executor, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"cannot reach a Dask scheduler at '{executor}': {error}") from error
    with client:
        yield from _through_client(job, work, client)


def _run_packed(job: bytes, settings: bytes) -> Outcome:
    return run_in_process(pickle.loads(job), pickle.loads(settings))


def _through_client(job: Job, work: Work, client: Any) -> Outcomes:
    import distributed

    # Unlike scattered data, a task's result is made again if the worker that held it dies.
    # Arguments go as bytes, which Dask does not search for keys.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(bytes, pickle.dumps(job), pure=False)
    keys = {
        client.submit(_run_packed, shared, pickle.dumps(settings), pure=False): key
        for key, settings in work.items()
    }
    try:
        while keys:
            _wait_for_one(client, list(keys))
            for future in [future for future in keys if future.done()]:
                try:
                    outcome = future.result()
                except distributed.KilledWorker:
                    outcome = failure(CRASHED, "several Dask workers died while running it")
                yield keys.pop(future), outcome
    except Exception as error:  # from the scheduler, the connection or a worker's Python
        raise Error(
            f"the sweep on Dask stopped: {type(error).__name__}: {error}\n"
            "hint: the scheduler must stay up, and it and every worker need this ipusim"
        ) from error
    finally:
        for future in [*keys, shared]:
            future.release()


def _wait_for_one(client: Any, futures: list[Any]) -> None:
    import distributed

    try:
        with client.as_current():
            distributed.wait(futures, _PATIENCE_SECONDS, return_when="FIRST_COMPLETED")
    except TimeoutError:
        if not client.nthreads():
            warnings.warn("the Dask scheduler has no workers; waiting for one", stacklevel=1)
