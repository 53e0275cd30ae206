import numpy as np
import pytest
from PIL import Image

from metsweep import Condition
from metsweep.corpus.write import generate
from metsweep.protocol.suites import Suite
from metsweep.sources import open_source

SUITE = Suite(
    "mixed", (Condition(3, 0, 0.2, 0, False), Condition(2, rotated=False), Condition(2, 16))
)


@pytest.fixture(scope="package")
def corpus(tmp_path_factory, photo):
    """Two pictures, with two upright conditions and a rotated one."""
    home = tmp_path_factory.mktemp("exchange")
    (home / "photos").mkdir()
    for number in range(2):
        Image.fromarray(np.ascontiguousarray(photo[100 * number :])).save(
            home / f"photos/{number}.png"
        )
    (home / "photos/index.csv").write_text("file,title,licence\n0.png,=1+1,CC0\n1.png,b,CC0\n")
    return generate(open_source(home / "photos"), SUITE, home / "corpus")


@pytest.fixture(autouse=True)
def at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
