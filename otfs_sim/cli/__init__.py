"""The `otfs-sim` command: how it starts and ends. It imports little, so that Ctrl-C is handled from the start."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

from receiver.errors import InputError

INTERRUPTED = "interrupted. A study keeps its finished work, and the same command resumes it"


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 done, 2 bad input, 1 another failure, 130 interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every encoding has µ
    try:
        with _interruptible(), warnings.catch_warnings():
            from otfs_sim.cli.commands import dispatch

            warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
            status = dispatch(arguments)
        sys.stdout.flush()
    except InputError as error:
        _complain(error)
        return 2
    except KeyboardInterrupt:
        _complain(INTERRUPTED)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the reader has left, as `head` does
        return 1
    except (OSError, MemoryError) as error:
        _complain(str(error) or "out of memory")
        return 1
    return status


@contextmanager
def _interruptible() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _interrupt(_: int, frame: FrameType | None) -> None:
    """A library that is being imported may swallow the exception or turn it into another, so there we just leave."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    if frame is None:
        raise KeyboardInterrupt
    _complain(INTERRUPTED)
    os._exit(130)


def _complain(message: object) -> None:
    print(f"otfs-sim: {message}", file=sys.stderr, flush=True)
