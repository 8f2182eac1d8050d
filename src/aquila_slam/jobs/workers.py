"""Work spread over local processes, or over a Dask cluster. Either way, a lost worker spoils nothing else."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import active_children, get_context
from typing import Any

from aquila_slam.core.errors import UserError

ATTEMPTS = 2  # at a job whose process dies
CONNECTING = 10  # s


class LocalWorkers(ThreadPoolExecutor):
    """Each thread minds one process of its own, since a shared pool ends with the first that dies."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._ending = False

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._run, job, *arguments, **keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, the jobs in hand end too."""
        self._ending = cancel_futures
        for process in active_children() if cancel_futures else ():
            process.kill()
        super().shutdown(wait, cancel_futures=cancel_futures)
        for pool in self._pools.values():
            pool.shutdown()

    def _run(self, job: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        thread = threading.get_ident()
        for _ in range(ATTEMPTS):
            if self._ending:
                break
            if thread not in self._pools:  # Ctrl-C is the parent's to act on
                self._pools[thread] = ProcessPoolExecutor(
                    1, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
                )
            try:
                return self._pools[thread].submit(job, *arguments, **keywords).result()
            except BrokenProcessPool:
                self._pools.pop(thread).shutdown()
        raise UserError("Its process died, twice. Check that there is memory enough.")


@contextmanager
def workers(cluster: str | None) -> Iterator[Executor]:
    if cluster is None:
        local = LocalWorkers(
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
        try:
            yield local
        finally:
            local.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise UserError("A cluster needs Dask. In the repository, run: pip install '.[cluster]'") from None
    try:
        client = Client(cluster, timeout=CONNECTING)
    except (OSError, ValueError):
        raise UserError(f"No Dask scheduler answers at {cluster}. Start one, and give its address.") from None
    with client:
        try:
            client.wait_for_workers(1, CONNECTING)
        except TimeoutError:
            raise UserError(f"The scheduler has no workers. Start some with: dask worker {cluster}") from None
        yield client.get_executor(pure=False)
