import gc
import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import pytest
import skimage.data
from hypothesis import settings
from threadpoolctl import threadpool_limits

from metsweep.cli import main
from metsweep.executors import Inline

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# At the default of 700, collecting garbage takes a twentieth of the time.
gc.set_threshold(20_000)

START_PROCESSES = ("tests/harness/", "tests/test_executors.py")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through all that has been imported
    if "PYTEST_XDIST_WORKER" in os.environ:  # No core is spare, and these threads spin when idle.
        threadpool_limits(1, user_api="blas")
        cv2.setNumThreads(1)


def pytest_itemcollected(item):
    """Nearly every test there starts an interpreter or two."""
    if item.nodeid.startswith(START_PROCESSES):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _no_downloads(tmp_path_factory):
    """No test fetches pictures from the internet or touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("METSWEEP_OFFLINE", "1")
        patch.setenv("METSWEEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real images."""
    folder = os.environ.get("METSWEEP_DATA")
    if not folder:
        pytest.skip("METSWEEP_DATA does not name the folder of real images")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def photo():
    """A 512 x 512 public-domain photograph, stored losslessly."""
    return skimage.data.astronaut()


@pytest.fixture
def inline(monkeypatch):
    """Commands do their workers' tasks in this process. A worker takes two seconds to start."""
    monkeypatch.setattr("metsweep.executors.LocalPool", lambda workers: Inline())


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `metsweep` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def succeed(cli):
    """Run a command line that must succeed."""

    def run(line):
        outcome = cli(*line.split())
        assert outcome.code == 0, outcome.err
        return outcome

    return run
