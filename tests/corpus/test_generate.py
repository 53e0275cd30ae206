import hashlib
import json
import os
import re
import shutil

import pytest
from PIL import Image

from metsweep import Condition, Corpus, InputError
from metsweep.corpus import official
from metsweep.corpus.verify import verify
from metsweep.harness.results import Results, open_results
from metsweep.protocol.suites import QUICK, Suite
from tests.corpus.samples import FLAGS, digests, files, make, save_pictures


def test_the_default_is_the_quick_suite_at_seed_0_in_a_new_folder(cli, pictures, tmp_path):
    out = tmp_path / "new" / "é 50% [a]"
    outcome = cli("generate", pictures / "picture-0.png", "--out", out)
    corpus = Corpus(out)
    assert outcome.code == 0
    assert "5 puzzles, 1 image, 5 conditions, suite quick" in outcome.out
    assert all(digest in outcome.out for digest in digests(corpus))
    assert corpus.conditions == QUICK.conditions
    assert (corpus.info.pitch, corpus.info.side, set(corpus.manifest["seed"])) == (128, 320, {"0"})


def test_axis_flags_give_their_product_at_the_centre(cli, pictures, tmp_path):
    flags = ("--grid", "2,1x3", "--erosion", "0", "--erosion", "0.2", "--pitch", 8, "--limit", 1)
    assert cli("generate", pictures, "--out", tmp_path, *flags).code == 0
    assert set(Corpus(tmp_path).conditions) == {
        Condition(grid, erosion=erosion) for grid in (2, "1x3") for erosion in (0, 0.2)
    }


def test_small_pictures_give_one_warning(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for colour in ("red", "blue"):
        Image.new("RGB", (60, 40), colour).save(tmp_path / "in" / f"{colour}.png")
    outcome = cli(
        "generate", tmp_path / "in", "--out", tmp_path / "out", "--grid", 10, "--pitch", 8
    )
    assert outcome.err.count("Warning") == 1
    assert "2 of 2 pictures were enlarged to be cut, by up to 2 times" in outcome.err
    manifest = Corpus(tmp_path / "out").manifest
    assert manifest[["scale", "flat_share"]].to_numpy().tolist() == [[2, 1], [2, 1]]


def test_unreadable_files_are_named_once_recorded_and_change_nothing(
    cli, pictures, reference, photo, tmp_path
):
    folder, out = shutil.copytree(pictures, tmp_path / "in"), tmp_path / "out"
    Image.fromarray(photo).save(folder / "cut.jpg")
    os.truncate(folder / "cut.jpg", 9000)
    (folder / "page.jpg").write_text("<!DOCTYPE html><html></html>")
    (folder / "pointer.jpg").write_text("version https://git-lfs.github.com/spec/v1\n")
    outcome = cli("generate", folder, "--out", out, *FLAGS)
    skipped = json.loads((out / "corpus.json").read_text())["skipped"]
    assert [entry["file"] for entry in skipped] == ["cut.jpg", "page.jpg", "pointer.jpg"]
    assert all(outcome.err.count(f"{entry['file']}: {entry['cause']}") == 1 for entry in skipped)
    assert digests(Corpus(out)) == digests(reference)
    before = files(out)
    assert cli("generate", folder, "--out", out, *FLAGS).code == 0
    assert files(out) == before


def test_a_folder_named_in_latin_1_is_read_but_not_written(cli, pictures, reference, tmp_path):
    folder = shutil.copytree(pictures, tmp_path / os.fsdecode(b"caf\xe9"))
    assert digests(make(folder, tmp_path / "out")) == digests(reference)
    with pytest.raises(InputError, match="not UTF-8"):
        make(folder, folder / "out")


@pytest.mark.parametrize(
    "change",
    [("--seed", 1), ("--pitch", 18), ("--limit", 5), ("--erosion", 0), ("--blind",)],
    ids=lambda change: change[0],
)
def test_another_corpus_is_left_alone(cli, copy, pictures, reference, change):
    outcome = cli("generate", pictures, "--out", copy, *FLAGS, *change)
    assert outcome.code == 1 and "holds another corpus" in outcome.err
    assert files(copy) == files(reference.path)


@pytest.mark.parametrize(
    "name", ["thesis.tex", "corpus.json", "manifest.parquet", "puzzles", "puzzles/00000.parquet"]
)
def test_a_users_files_are_left_alone(cli, pictures, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = sorted(tmp_path.rglob("*"))
    for out in (tmp_path, tmp_path / name):
        outcome = cli("generate", pictures, "--out", out, *FLAGS)
        assert outcome.code == 1 and "new or empty folder" in outcome.err
    assert sorted(tmp_path.rglob("*")) == before and files(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--grid", "65"), "4,225 fragments"),
        (("--grid", "64"), "over the limit of 512 MB"),
        (("--pitch", "15"), "not an even"),
        (("--seed", "-1"), "seed -1"),
        (("--suite", "standard", "--grid", "3"), "leave one out"),
        (("--blind", "--seed", "0"), "leave out --seed"),
        (("--official", "--limit", "5"), "exactly the first 5 official pictures"),
        (("--official", "--shape", "8"), "leave out --shape"),
        (("--official",), "lacks 200 and has 6 others"),
    ],
)
def test_mistakes_get_one_message_before_anything_is_written(cli, pictures, tmp_path, flags, cause):
    outcome = cli("generate", pictures, "--out", tmp_path / "out", *flags)
    assert outcome.code == 1 and cause in outcome.err and outcome.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suite", ["standard", "hard", "breaks"])
def test_the_official_digests_are_shipped(suite):
    shipped = official.official_digests(suite)
    assert shipped.keys() == {"digest", "puzzles_digest", "task_digest"}
    assert all(re.fullmatch("[0-9a-f]{64}", digest) for digest in shipped.values())


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Makes a folder's pictures the official ones, with a standard suite of one condition."""
    suite = Suite("standard", (Condition("1x2"),))
    monkeypatch.setattr("metsweep.cli.generate.load_suite", {"standard": suite}.get)
    monkeypatch.setattr(official, "INDEX", tmp_path / "pinned.csv")
    monkeypatch.setattr(official, "DIGESTS", tmp_path / "official.json")

    def declare(folder, **changes):
        rows = [f"{p.name},{hashlib.sha256(p.read_bytes()).hexdigest()}" for p in folder.iterdir()]
        official.INDEX.write_text("\n".join(["file,sha256", *rows]))
        info = make(folder, tmp_path / "first", suite=suite, pitch=128).info
        official.DIGESTS.write_text(json.dumps({"standard": info.model_dump() | changes}))

    return declare


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({}, 0, "is the official corpus"),
        ({"digest": "0"}, 0, "not exactly the official pixels"),
        ({"task_digest": "0"}, 1, "cannot stand beside official ones"),
    ],
)
def test_official_checks_the_shipped_digests(cli, stand_in, tmp_path, change, code, message):
    stand_in(save_pictures(tmp_path / "in", 2), **change)
    outcome = cli("generate", tmp_path / "in", "--official", "--out", tmp_path / "out")
    assert outcome.code == code and message in outcome.err


def test_official_skips_no_picture(cli, stand_in, tmp_path):
    os.truncate(save_pictures(tmp_path / "in", 2) / "picture-1.png", 2000)
    stand_in(tmp_path / "in")
    outcome = cli("generate", tmp_path / "in", "--official", "--out", tmp_path / "out")
    assert outcome.code == 1 and "picture-1.png" in outcome.err
    assert not (tmp_path / "out" / "corpus.json").exists()


def test_a_corrected_index_updates_the_credits_and_makes_no_pixel_again(tmp_path):
    source = save_pictures(tmp_path / "in", 2)
    rows = "file,title,licence\npicture-0.png,{},{}\npicture-1.png,Other,CC0\n"
    (source / "index.csv").write_text(rows.format("Tilte", "CC0"))
    first = make(source, tmp_path / "out")
    shards = {path: path.stat().st_mtime_ns for path in first.path.glob("puzzles/*")}
    open_results(tmp_path / "results", first)
    (source / "index.csv").write_text(rows.format("Title", "CC-BY"))
    second = make(source, tmp_path / "out")
    open_results(tmp_path / "results", second)
    for manifest in (second.manifest, Results(tmp_path / "results").manifest):
        credits = set(zip(manifest["title"], manifest["licence"], strict=True))
        assert credits == {("Title", "CC-BY"), ("Other", "CC0")}
    assert shards == {path: path.stat().st_mtime_ns for path in second.path.glob("puzzles/*")}
    assert digests(first) == digests(second) and not verify(second.path)
