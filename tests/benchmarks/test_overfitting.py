"""Each published baseline, at its `small` size, learns 16 puzzles by heart."""

from metsweep import Condition, make_puzzle
from metsweep.sources import open_source
from tests.published.overfitting import every, mean_scores, new_model, overfit


@every
def test_sixteen_puzzles(benchmark, data, name):
    pictures = open_source(data / "met", split="train", limit=16).pictures
    condition = Condition(3, 0, 0.2, 0, rotated=name == "diffassemble")
    pairs = [make_puzzle(each.load(), condition) for each in pictures]
    model = benchmark.pedantic(overfit, (new_model(name, dropout=0.0), pairs, 200, 1e-3))
    aa, ra = mean_scores(model, pairs)
    print(f"{name}: AA {aa:.1f}, RA {ra:.1f}")
    assert min(aa, ra) >= 95
