import os
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from metsweep import InputError
from metsweep.sources import Unreadable, open_source
from tests.sources.pictures import HTML, LFS, encoded, fill, ids, names, pixels, png, sha256

TRUNCATED = encoded(9, "JPEG")[:-200]
TEN = {f"{number}.png": number for number in range(10)}


def test_every_picture_is_used_and_the_rest_is_ignored(tmp_path):
    pictures = ["A.JPG", "b.jpeg", "é 1.png", "x/a.png", "y/a.png", "y/z/=1+1.TIFF", "~old.webp"]
    junk = [".DS_Store", "._A.JPG", "Thumbs.db", "notes.txt", ".git/a.png", "__MACOSX/A.JPG"]
    fill(tmp_path, {name: number for number, name in enumerate(pictures + junk)})
    (tmp_path / "folder.jpg").mkdir()
    source = open_source(tmp_path)
    assert names(source) == sorted(pictures)
    assert (source.skipped, source.split, source.public) == ([], "all", False)


def test_a_name_that_is_not_utf8_becomes_text(tmp_path):
    (picture,) = open_source(fill(tmp_path, {os.fsdecode(b"caf\xe9.png"): 1})).pictures
    assert picture.name == "caf\\xe9.png"
    assert np.array_equal(picture.load(), pixels(1))


def test_links_are_followed_but_not_in_circles(tmp_path):
    fill(tmp_path, {"here/a.png": 1, "there/b.png": 2})
    (tmp_path / "here/more").symlink_to(tmp_path / "there")
    (tmp_path / "here/again").symlink_to(tmp_path / "here")
    (tmp_path / "here/gone.png").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "here/pipe.png")
    source = open_source(tmp_path / "here")
    assert names(source) == ["a.png", "more/b.png"]
    assert [each.file for each in source.skipped] == ["gone.png", "pipe.png"]


@pytest.mark.parametrize("name", ["a.png", "no suffix", "~old.png"])
def test_one_image_is_a_source(tmp_path, name):
    fill(tmp_path, {name: 1})
    assert ids(open_source(name)) == [sha256(encoded(1))]


def test_a_picture_travels_to_a_worker_in_another_folder(tmp_path, monkeypatch):
    fill(tmp_path, {"photos/a.png": 1})
    sent = pickle.dumps(open_source("photos").pictures[0])
    monkeypatch.chdir(tmp_path / "photos")
    assert np.array_equal(pickle.loads(sent).load(), pixels(1))


@pytest.mark.parametrize(
    ("upset", "message"),
    [(Path.unlink, "at the same path"), (partial(Path.write_text, data="x"), "changed")],
)
def test_a_file_lost_or_changed_after_listing_is_an_error_and_no_skip(tmp_path, upset, message):
    (picture,) = open_source(fill(tmp_path, {"a.png": 1})).pictures
    upset(tmp_path / "a.png")
    with pytest.raises(InputError, match=message) as caught:
        picture.load()
    assert not isinstance(caught.value, Unreadable)


def test_the_cause_of_a_failed_decoding_travels_back_from_a_worker(tmp_path):
    (picture,) = open_source(fill(tmp_path, {"a.jpg": TRUNCATED})).pictures
    with pytest.raises(Unreadable, match=r"^a\.jpg: truncated") as caught:
        picture.load()
    assert pickle.loads(pickle.dumps(caught.value)).cause == caught.value.cause


def test_copies_are_used_once(tmp_path, logged):
    assert names(open_source(fill(tmp_path, {"a.png": 1, "b/copy.jpg": 1}))) == ["a.png"]
    assert "1 left out as copies" in logged.text


@pytest.mark.parametrize(("split", "limit"), [(None, None), ("train", None), ("train", 3)])
def test_file_names_do_not_decide_what_is_chosen(tmp_path, split, limit):
    renamed = {f"{number % 3}/{9 - number}.jpg": number for number in range(10)}
    one, other = fill(tmp_path / "one", TEN), fill(tmp_path / "other", renamed)
    chosen = ids(open_source(one, split=split, limit=limit))
    assert chosen == ids(open_source(other, split=split, limit=limit)) == sorted(chosen)


def test_bad_files_are_skipped_with_their_causes(tmp_path, logged):
    bad = {"huge.png": png(20_000, 20_000), "lfs.jpg": LFS, "page.jpg": HTML, "phone.heic": "x"}
    source = open_source(fill(tmp_path, {"good.png": 1, **bad}))
    assert names(source) == ["good.png"]
    assert [each.file for each in source.skipped] == list(bad)
    for each, cause in zip(source.skipped, ["250 mega", "LFS", "HTML", "as JPEG"], strict=True):
        assert cause in each.cause
        assert f"Skipped {each.file}: {each.cause}" in logged.text


def test_a_limit_counts_pictures_that_decode(tmp_path):
    cut = {f"cut{number}.jpg": encoded(number, "JPEG")[:-200] for number in range(10)}
    source = open_source(fill(tmp_path, TEN | cut), limit=8)
    assert len(source.pictures) == 8
    assert set(names(source)) < set(TEN)
    assert {each.cause.split()[0] for each in source.skipped} == {"truncated"}


@pytest.mark.parametrize(
    ("files", "message"),
    [({"notes.txt": "x"}, "give a folder of JPEG"), ({"a.jpg": LFS}, "a.jpg: a Git LFS pointer")],
)
def test_nothing_readable_is_an_error(tmp_path, files, message):
    with pytest.raises(InputError, match=f"(?s)no readable picture.*{message}"):
        open_source(fill(tmp_path, files))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("page.jpg", {}, r"^page\.jpg: an HTML"),
        ("no/such", {}, "Check the path"),
        ("", {}, "no dataset, folder or picture"),
        ("met-tset", {}, "Did you mean 'met-test'"),
        (".", {"split": "valid"}, "Did you mean 'val'"),
        (".", {"limit": 0}, "1 or more"),
    ],
)
def test_a_wrong_request_is_explained(tmp_path, source, options, message):
    fill(tmp_path, {"page.jpg": HTML})
    with pytest.raises(InputError, match=message):
        open_source(source, **options)


def test_subfolders_named_like_splits_are_not_taken_for_splits_in_silence(tmp_path, logged):
    fill(fill(tmp_path / "Train", TEN).parent, {"test/a.png": 10})
    open_source(tmp_path, split="train")
    assert "split by hash, whatever its subfolders (Train, test)" in logged.text


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_generate_records_what_it_skips(tmp_path, cli):
    fill(tmp_path / "in", {"good.png": 1, "cut.jpg": TRUNCATED, "lfs.jpg": LFS, "page.jpg": HTML})
    done = cli("generate", "in", "--out", "out", "--grid", 3, "--pitch", 8, "--workers", 1)
    assert done.code == 0
    for told in (done.err, (tmp_path / "out/corpus.json").read_text()):
        assert all(word in told for word in ("cut.jpg", "truncated", "lfs.jpg", "page.jpg"))


@pytest.mark.parametrize(
    ("folder", "split", "count"),
    [
        ("met", None, 200),
        ("met", "val", 120),
        ("met", "train", 749),
        ("paintings", "train", 1310),
        ("mit-432", None, 20),
    ],
)
@pytest.mark.slow
def test_the_real_folders_open_whole(data, folder, split, count):
    source = open_source(data / folder, split=split)
    assert (len(source.pictures), source.skipped) == (count, [])
