"""Child processes that use one thread and never outlive their parent."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle
import psutil

ONE_THREAD = {
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "NUMEXPR_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "RAYON_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}

# Unlike multiprocessing, this never runs the caller's script again, and works in a Dask worker.
_START = """
import sys
module, channel, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from importlib import import_module
from multiprocessing.connection import Connection
from os import set_inheritable
set_inheritable(int(channel), False)
import_module(module).serve(Connection(int(channel)))
"""


class Group:
    """A process group that is killed when this process ends, even by `kill -9`.

    Its leader is a shell that waits on a pipe from us. Unlike a watchdog thread it needs no GIL,
    and it also reaches whatever the members have started. Ctrl-C does not reach the group.
    """

    def __init__(self) -> None:
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.id = self._leader.pid

    def memory(self) -> int:
        """The bytes that its members have in RAM. What several share counts for each."""
        total = 0
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                total += psutil.Process(pid).memory_info().rss if os.getpgid(pid) == self.id else 0
        return total

    def kill(self) -> None:
        if self._leader.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.id, signal.SIGKILL)
            self._leader.communicate()


class Child:
    """A fresh interpreter that calls `module.serve(connection)`. What it prints goes to stderr."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        self._group = Group()
        self.connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, module, str(theirs.fileno()), *sys.path],
                env={**os.environ, **ONE_THREAD, **environment},
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=[theirs.fileno()],
                process_group=self._group.id,
            )

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    def memory(self) -> int:
        return self._group.memory()

    def stop(self, *, grace: float = 0) -> int:
        """Hang up, allow `grace` seconds to exit, then kill. Returns the exit code."""
        self.connection.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        finally:
            self._group.kill()
            self._process.kill()
        return self._process.wait()


def send(connection: Connection, message: object) -> None:
    connection.send_bytes(cloudpickle.dumps(message))


def receive(connection: Connection) -> Any:
    return pickle.loads(connection.recv_bytes())


def describe_exit(code: int) -> str:
    """How a process ended, to follow its name in a sentence."""
    if code >= 0:
        return f"exited with status {code}"
    hint = ", perhaps for lack of memory" if code == -signal.SIGKILL else ""
    return f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"
