"""`seamfit` beside that of version 0.1.0, each in a fresh process on one core, limited to AVX2."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASE = "f6aadb9"
AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "1"}
SCRIPT = """
import re, sys, time
from pathlib import Path
from metsweep import Condition, make_puzzle
from metsweep.sources import open_source
from metsweep_baselines.seamfit import solver

assert Path(solver.__file__).is_relative_to(Path.cwd())
pictures = open_source(Path(sys.argv[1]), split="val", limit=int(sys.argv[3])).pictures
puzzles = [make_puzzle(each.load(), Condition(int(sys.argv[2])))[0] for each in pictures]
seamfit = solver.Seamfit()
seamfit.setup("cpu")
started = time.process_time()
for puzzle in puzzles:
    seamfit.solve(puzzle)
peak = re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]
print((time.process_time() - started) / len(puzzles), int(peak) * 1024 / 1e9)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["git", "archive", "-o", folder / "all.tar", RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "all.tar", folder)
    return folder


def measure(root, *arguments):
    """The seconds for a puzzle, and the process's peak memory in GB."""
    path = os.pathsep.join(map(str, (root, root / "baselines")))
    env = os.environ | AVX2 | {"MKL_ENABLE_INSTRUCTIONS": "AVX2", "PYTHONPATH": path}
    env.pop("METSWEEP_FEATURES", None)
    command = [sys.executable, "-c", SCRIPT, *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command, cwd=root, env=env).split()))


@pytest.mark.parametrize(
    ("grid", "count", "share"), [(5, 12, 1 / 3), (10, 8, 1 / 3), (20, 1, 1 / 4)]
)
def test_seamfit_beside_the_first_release(data, release, grid, count, share):
    now, then = (measure(root, data / "met", grid, count) for root in (ROOT, release))
    print(f"\ngrid {grid}: {now[0]:.2f} s, {now[1]:.2f} GB; was {then[0]:.2f} s, {then[1]:.2f} GB")
    assert now[0] <= share * then[0] and now[1] <= 1.5
