from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from metsweep import Corpus
from metsweep.protocol.assemble import assemble

pytestmark = pytest.mark.slow


def export(cli, corpus, form, *more):
    outcome = cli("export", corpus.path, "--format", form, "--out", "out", *more)
    assert outcome.code == 0, outcome.err
    return outcome


@pytest.mark.usefixtures("inline")
def test_gap_and_back_leaves_the_answers_and_the_cells_unchanged(cli, corpus):
    assert (
        "1 rotated, oblong or incomplete conditions are left out" in export(cli, corpus, "gap").err
    )
    with h5py.File("out/GAP-3/test/puzzles.h5") as file:
        assert (file["puzzles"].shape, file["puzzles"].dtype) == ((2, 9, 128, 128, 4), np.uint8)
    assert cli("import", "gap", "out", "--out", "again").code == 0
    again = Corpus("again")
    assert len(again) == 4 and again.info.protocol is None
    for row in again.manifest.itertuples():
        folder, _, number = row.file.rpartition("/")
        name = pd.read_csv(f"out/{folder}/puzzles.csv")["puzzle_id"][int(number)]
        assert np.array_equal(row.cells, corpus.truth(name).cells) and not row.turns.any()
        before, after = corpus.puzzle(name), again.puzzle(row.puzzle_id)
        assert np.array_equal(*(each.fragments[:, 96:224, 96:224] for each in (before, after)))
    assert cli("verify", "again", "--workers", 1).code == 0


def test_splits_are_added_to_one_gap_root(cli, corpus):
    small, large = (("--conditions", each.key) for each in corpus.conditions[1::-1])
    assert "is written as test" in export(cli, corpus, "gap", *small).err
    kept = Path("out/GAP-2/test/puzzles.h5").read_bytes()
    assert "train and test share 2" in export(cli, corpus, "gap", *small, "--split", "train").err
    export(cli, corpus, "gap", *large, "--split", "val")
    told = cli("import", "gap", "out", "--split", "train", "--out", "train").err
    assert len(Corpus("train")) == 2 and "left out" in told and "GAP-3" in told
    assert cli("import", "gap", "out", "--out", "other").code == 0
    export(cli, corpus, "gap", *small)
    for source, *flags in (
        ("other",),
        ("other", "--split", "train"),
        (corpus.path, "--public", "--split", "val"),
    ):
        refused = cli("export", source, "--format", "gap", "--out", "out", *flags)
        assert "give --out a new or empty folder" in refused.err
    assert Path("out/GAP-2/test/puzzles.h5").read_bytes() == kept


def test_png_folders_and_back_give_the_same_pictures(cli, corpus):
    export(cli, corpus, "png", "--conditions", corpus.conditions[2].name)
    assert sorted(pd.read_csv("out/puzzles.csv")["title"]) == ["'=1+1", "b"]
    assert "--pitch" in cli("import", "tiles", "out", "--out", "loose").err
    assert cli("import", "tiles", "out", "--pitch", 128, "--out", "again").err == ""
    again = Corpus("again")
    assert again.conditions[0].name == corpus.conditions[2].name
    for name, old in zip(again.manifest["puzzle_id"], again.manifest["file"], strict=True):
        assert again.puzzle(name).rotated
        pairs = (again, name), (corpus, old)
        assert np.array_equal(*(assemble(c.puzzle(each), c.truth(each)) for c, each in pairs))


@pytest.mark.parametrize("form", ["gap", "png", "huggingface"])
def test_a_public_export_holds_no_answer_and_never_joins_one_that_does(cli, corpus, form):
    export(cli, corpus, form, "--public", "--conditions", corpus.conditions[1].key)
    files = [path for path in Path("out").rglob("*.*") if path.suffix != ".png"]
    assert not {"answer.csv", "labels_indices.h5"} & {path.name for path in files}
    secrets = [b"=1+1", b"image_id", *(name.encode() for name in corpus.manifest["image_id"])]
    assert not any(secret in path.read_bytes() for path in files for secret in secrets)
    refused = cli("export", corpus.path, "--format", form, "--out", "out")
    assert refused.code == 1 and "another export" in refused.err


def test_the_hub_dataset_is_read_back_by_datasets_and_by_croissant(cli, corpus, monkeypatch):
    assert "the command with --url, --creator\n" in export(cli, corpus, "huggingface").err
    assert "license: cc0-1.0" in Path("out/README.md").read_text()
    flags = "--url", "https://example.org/a", "--creator", "A: b", "--license", "CC-BY-4.0"
    flags += "--date-published", "2026-01-02", "--split", "val"
    assert export(cli, corpus, "huggingface", *flags).err == ""
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(Path("cache").absolute()))
    import datasets
    import mlcroissant

    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    table = datasets.load_dataset("out", split="validation")
    dataset = mlcroissant.Dataset(Path("out/croissant.json").absolute())
    facts, record = dataset.metadata, next(iter(dataset.records("puzzles")))
    assert (facts.url, facts.license, facts.creators[0].name) == (flags[1], [flags[5]], flags[3])
    assert facts.date_published.date().isoformat() == flags[7]
    record = {key.removeprefix("puzzles/"): value for key, value in record.items()}
    assert len(table) == 6 and "license: cc-by-4.0" in Path("out/README.md").read_text()
    for row in table[5], record | {"puzzle_id": record["puzzle_id"].decode()}:
        assert np.array_equal(np.stack(row["fragments"]), corpus.puzzle(row["puzzle_id"]).fragments)
        assert list(row["cells"]) == corpus.truth(row["puzzle_id"]).cells.tolist()
        assert list(row["turns"]) == corpus.truth(row["puzzle_id"]).turns.tolist()
