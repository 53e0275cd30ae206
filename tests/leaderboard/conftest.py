import numpy as np
import pytest
from PIL import Image

from metsweep.corpus.write import generate
from metsweep.protocol.suites import sweep
from metsweep.sources import open_source


@pytest.fixture(scope="package")
def challenge(tmp_path_factory, photo):
    """Eight pictures with credits, at two shapes and two erosions."""
    home = tmp_path_factory.mktemp("challenge")
    (home / "photos").mkdir()
    for number in range(8):
        crop = np.ascontiguousarray(photo[40 * number :, 100:][:96, :96] // 2)
        Image.fromarray(crop).save(home / f"photos/secret{number}.png")
    rows = "".join(f"secret{number}.png,<b>secret</b>,CC0\n" for number in range(8))
    (home / "photos/index.csv").write_text(f"file,title,licence\n{rows}")
    suite = sweep(grid=3, shape="0,16", erosion="0,0.1")
    return generate(open_source(home / "photos"), suite, home / "corpus", pitch=16)
