"""Break puzzles get all that a corpus promises."""

import shutil

import numpy as np
import pytest

import metsweep
from metsweep import InputError
from metsweep.corpus import plan
from metsweep.corpus.export import export_public
from metsweep.corpus.verify import verify
from metsweep.executors import Inline, Share, open_executor
from metsweep.families.suites import sweep_axes
from metsweep.sources import open_source
from tests.corpus import samples
from tests.corpus.samples import digests, files, save_pictures
from tests.corpus.test_digests import with_a_fatal_picture

SUITE = sweep_axes({"pieces": 8, "cracks": "plaster,torn", "foreign": "0,0.25"})


def make(source, out, **options):
    return samples.make(source, out, suite=SUITE, pitch=32, **options)


@pytest.fixture(scope="module")
def reference(pictures, tmp_path_factory):
    return make(pictures, tmp_path_factory.mktemp("breaks"))


@pytest.mark.slow
def test_two_workers_write_the_same_files_even_if_one_dies(pictures, reference, tmp_path):
    """Executors know no family, so `test_digests.py` covers Dask."""
    source = with_a_fatal_picture(pictures, tmp_path / "died")
    with open_executor(2) as executor:
        corpus = make(source, tmp_path / "out", executor=executor)
    assert (tmp_path / "died").exists()
    assert files(corpus.path) == files(reference.path)


def test_shares_layouts_and_repairs_give_one_digest(pictures, reference, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "MIN_SHARD_FRAGMENTS", 1)
    assert make(pictures, tmp_path, shard=Share(1, 2)) is None
    assert digests(make(pictures, tmp_path, shard=Share(0, 2))) == digests(reference)
    (tmp_path / "puzzles" / "00003.parquet").unlink()
    assert len(verify(tmp_path, executor=Inline())) == 1
    assert digests(make(pictures, tmp_path)) == digests(reference)
    assert verify(tmp_path, executor=Inline()) == []


def test_a_stored_truth_scores_as_a_perfect_answer(reference):
    for puzzle_id, puzzle in zip(reference.index.puzzle_id, reference.puzzles(), strict=True):
        truth = reference.truth(puzzle_id)
        assert [each.shape[1] for each in puzzle.fragments] == truth.width.tolist()
        assert metsweep.score(truth, truth).f1 == 100


def test_a_limit_keeps_the_puzzles_and_their_foreign_fragments(pictures, reference, tmp_path):
    fewer = make(open_source(pictures, limit=3), tmp_path).manifest.set_index("puzzle_id")
    same = reference.manifest.set_index("puzzle_id").loc[fewer.index]
    assert fewer["digest"].tolist() == same["digest"].tolist()


def test_foreign_fragments_come_from_another_group_of_the_same_split(tmp_path):
    source = save_pictures(tmp_path / "in", 6)
    rows = [f"picture-{n}.png,{'train' if n < 3 else 'val'},{'aabccd'[n]}" for n in range(6)]
    (source / "index.csv").write_text("\n".join(["file,split,group", *rows]))
    manifest = make(open_source(source, split="all"), tmp_path / "out").manifest
    assert manifest["other_image_id"].notna().tolist() == (manifest["foreign"] > 0).tolist()
    own = manifest[manifest["foreign"] > 0]
    other = manifest.drop_duplicates("image_id").set_index("image_id").loc[own["other_image_id"]]
    assert (own["split"].to_numpy() == other["split"].to_numpy()).all()
    assert (own["group"].to_numpy() != other["group"].to_numpy()).all()
    assert [np.isnan(x).sum() for x in own["x"]] == [2] * 12


def test_foreign_fragments_need_a_second_picture(tmp_path):
    with pytest.raises(InputError, match="come from a second picture"):
        make(save_pictures(tmp_path / "in", 1), tmp_path / "out")


def test_a_blind_corpus_shows_each_picture_once_and_exports_no_truth(pictures, tmp_path):
    corpus = make(pictures, tmp_path / "blind", blind=True)
    seen = [*corpus.manifest["image_id"], *corpus.manifest["other_image_id"].dropna()]
    assert len(seen) == len(set(seen)) == 6
    public = export_public(corpus, tmp_path / "public")
    shutil.rmtree(corpus.path)
    assert not public.has_answers and verify(public.path, executor=Inline()) == []
    assert not any(name.encode() in data for name in seen for data in files(public.path).values())
