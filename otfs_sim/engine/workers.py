"""Where work runs: in this process, in local worker processes, or on a Dask cluster."""

import asyncio
import functools
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any, Protocol

import loky
import psutil
import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, which can only be limited once it is loaded.
from threadpoolctl import ThreadpoolController

from otfs_sim.engine.code import product_digest
from receiver.errors import InputError

CONNECT_SECONDS = 8
_LIBRARIES = ThreadpoolController()
"""Found once, here: before threadpoolctl 3.7 the search can hang while another thread imports a library."""


class WorkerError(ChildProcessError):
    """A worker or the cluster was lost."""


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks to keep in flight."""

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]: ...

    def result(self, future: Future[Any]) -> Any: ...

    def close(self) -> None: ...


def check_choice(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise InputError(f"--jobs is a whole number, at least 1, not {jobs!r}")
    if jobs is not None and scheduler is not None:
        raise InputError("--jobs and --scheduler contradict each other: a cluster has its own workers")


def start_workers(jobs: int | None, scheduler: str | None) -> Workers:
    check_choice(jobs, scheduler)
    if scheduler is not None:
        return Cluster(scheduler)
    count = jobs or loky.cpu_count()
    return InProcess() if count == 1 else Pool(count)


class InProcess:
    slots = 1
    _turn = threading.RLock()
    """Runs in several threads take turns, since the limit on BLAS is the whole process's."""

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        with self._turn, _LIBRARIES.limit(limits=1):
            future.set_result(function(*args))
        return future

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        pass


class Pool:
    """Local processes, which start with the first task."""

    LOST = "a worker died, perhaps for lack of memory. Finished work is kept: run again, with fewer --jobs if need be"

    def __init__(self, count: int) -> None:
        self.count, self.slots = count, 2 * count
        self._executor: Any = None

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        if self._executor is None:
            # Loky replaces a worker that has grown, as one does on meeting a larger detector. No work is lost.
            warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs")
            threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
            self._executor = loky.ProcessPoolExecutor(
                self.count, initializer=_follow, initargs=(os.getpid(),), env=threads
            )
            if threading.current_thread() is threading.main_thread():
                # Workers inherit this, and so stay quiet if Ctrl-C comes while they are still importing.
                handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
                try:
                    self._executor.submit(int)
                finally:
                    signal.signal(signal.SIGINT, handler)
        try:
            return self._executor.submit(_perform, product_digest(), function, *args)
        except BrokenExecutor as error:
            raise WorkerError(self.LOST) from error

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except BrokenExecutor as error:
            raise WorkerError(self.LOST) from error

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)


class Cluster:
    """A Dask cluster, whose workers may come and go."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError('--scheduler needs Dask: in the checkout, pip install ".[dask]"') from error

        async def greet() -> None:
            """A client would wait for ever on a port that accepts and stays silent, as a broken tunnel does."""
            security = distributed.Security().get_connection_args("client")
            comm = await asyncio.wait_for(distributed.comm.connect(address, **security), CONNECT_SECONDS)
            await comm.close()

        try:
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
                thread.submit(asyncio.run, greet()).result()
            self._client = distributed.Client(address, set_as_default=False)
        except Exception as error:  # whatever else listens there may answer with anything
            reason = str(error) or f"no answer in {CONNECT_SECONDS} s"
            raise InputError(f"cannot reach a Dask scheduler at {address}: {reason}") from error
        self._address, self._killed = address, distributed.KilledWorker
        self._executor = self._client.get_executor(pure=False)
        self._count()
        if not self._threads:
            print(f"The scheduler at {address} has no workers yet. Waiting for some.", file=sys.stderr)

    def _count(self) -> None:
        self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted > 5:
            self._count()
        return 2 * max(self._threads, 1)

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        # Bound beforehand, so that Dask does not search the arguments for tasks of its own.
        return self._executor.submit(functools.partial(_perform, product_digest(), function, *args))

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except (self._killed, CancelledError) as error:
            raise WorkerError(f"the cluster at {self._address} lost a task. Finished work is kept. {error}") from error

    def close(self) -> None:
        self._client.close()


def _perform(digest: str, function: Callable[..., Any], *args: Any) -> Any:
    if digest != product_digest():
        raise InputError(
            "a worker has other otfs-sim code than this run. Install one version everywhere, and restart what was "
            "running before it changed"
        )
    _LIBRARIES.limit(limits=1)
    return function(*args)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""

    def watch() -> None:
        while (current := psutil.Process().parent()) and current.pid == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
