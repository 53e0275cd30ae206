import shutil

import pytest

from tests.corpus.samples import make, save_pictures


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    return save_pictures(tmp_path_factory.mktemp("pictures"), 6)


@pytest.fixture(scope="session")
def reference(pictures, tmp_path_factory):
    """The corpus of `pictures`, made in one go. Tests leave it as it is."""
    return make(pictures, tmp_path_factory.mktemp("reference"))


@pytest.fixture
def copy(reference, tmp_path):
    """A folder with a copy of `reference`."""
    return shutil.copytree(reference.path, tmp_path / "copy")


@pytest.fixture
def cli(cli, inline):
    """The command line, without the wait for worker processes to start."""
    return cli
