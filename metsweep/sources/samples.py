"""Four photographs that come with scikit-image, and so need no download."""

from importlib.resources import files
from pathlib import Path

PHOTOGRAPHS = {
    "astronaut.png": "NASA, public domain",
    "chelsea.png": "Stefan van der Walt, CC0",
    "coffee.png": "Rachel Michetti, CC0",
    "rocket.jpg": "SpaceX, public domain",
}


def copy_photographs(parent: Path, *, splits: bool = False) -> Path:
    """A new folder in `parent` that holds them. With `splits`, two are val and two train."""
    folder = parent / "scikit-image"
    folder.mkdir()
    for name in PHOTOGRAPHS:
        (folder / name).write_bytes((files("skimage") / "data" / name).read_bytes())
    if splits:
        rows = map("{},{}\n".format, PHOTOGRAPHS, ("val", "train") * 2)
        (folder / "index.csv").write_text("file,split\n" + "".join(rows))
    return folder
