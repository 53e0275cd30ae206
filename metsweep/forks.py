"""Throw-away copies of a child process that was slow to prepare."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path

from metsweep.processes import Child, Group, receive, send

REAP_SECONDS = 30


class Fork:
    """A copy of `original`, which must be in `serve_forks`. It is used like a `Child`."""

    def __init__(self, original: Child) -> None:
        self._original = original
        self._group = Group()
        self.connection, theirs = Pipe()
        with theirs, suppress(ConnectionError):  # it will be found to have ended
            send(original.connection, self._group.id)
            send_handle(original.connection, theirs.fileno(), 0)

    @property
    def ended(self) -> bool:
        return self._original.connection.poll()

    def memory(self) -> int:
        return self._group.memory()

    def stop(self, *, grace: float = 0) -> int:
        """Hang up, allow `grace` seconds to exit, then kill. Returns the exit code."""
        self.connection.close()
        try:
            self._original.connection.poll(grace)
        finally:
            self._group.kill()
        with suppress(EOFError, OSError):
            if self._original.connection.poll(REAP_SECONDS):
                return int(receive(self._original.connection))
        self._original.stop()
        return -signal.SIGKILL


def serve_forks(connection: Connection, serve: Callable[[Connection], None]) -> None:
    """For each `Fork`, call `serve` in a copy of this process and report how that copy ends."""
    with suppress(EOFError, ConnectionError):
        while True:
            group, line = receive(connection), Connection(recv_handle(connection))
            if (copy := os.fork()) == 0:
                try:
                    connection.close()
                    os.setpgid(0, group)
                    serve(line)
                finally:
                    os._exit(1)
            line.close()
            send(connection, os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1]))


def can_fork() -> bool:
    """Whether a copy of this process would be whole and share nothing with the next copy.

    A copy has none of the other threads, such as those of CUDA, OpenMP, JAX or ONNX Runtime,
    and it would share any helper process. Only Linux lists the threads.
    """
    if sys.platform != "linux":
        return False
    with suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return False
    # Neither the watcher of tqdm's bars nor the janitor of Arrow's allocator is missed.
    spare = [each for each in threading.enumerate() if type(each).__module__ == "tqdm._monitor"]
    known = {str(thread.native_id) for thread in (threading.current_thread(), *spare)}
    others = (task for task in Path("/proc/self/task").iterdir() if task.name not in known)
    with suppress(OSError):  # one has just ended
        return all((task / "comm").read_text() == "jemalloc_bg_thd\n" for task in others)
    return False
