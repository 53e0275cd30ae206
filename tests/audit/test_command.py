import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from metsweep.audit import case
from metsweep.audit.run import audit
from metsweep.corpus.export import export_public
from metsweep.executors import Inline

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tiny(make, noise):
    return make(noise(8, 96), grid=["3", "1x2"], rotation="on,off", pitch=32)


def test_a_clean_corpus_passes_with_the_same_figures_on_two_workers(cli, tiny):
    result = cli("audit", tiny.path, "--workers", 2)
    assert (result.code, result.out) == (0, audit(tiny).markdown() + "\n")
    assert "**No leak found.**" in result.out
    assert tiny.info.task_digest[:12] in result.out


def test_the_order_in_which_tasks_end_changes_nothing(tiny, monkeypatch):
    class Backwards(Inline):
        def map(self, function, items):
            return map(function, reversed(list(items)))

    expected = audit(tiny).json()
    monkeypatch.setattr(case, "TASK_FRAGMENTS", 10)
    assert audit(tiny, executor=Backwards()).json() == expected


def test_a_leak_gives_status_3_and_is_in_the_json(cli, inline, tiny, plant):
    unshuffled = plant(tiny, lambda puzzle: puzzle.reorder(sorted(puzzle.answer["cells"])))
    result = cli("audit", unshuffled.path, "--json")
    content = json.loads(result.out)
    assert (result.code, content["format"], content["clean"]) == (3, 1, False)
    first = content["findings"][0]
    assert first.items() >= {"probe": "order", "condition": None, "rate": 100}.items()
    assert first["above_chance"] and first["p"] <= first["p_holm"] < 0.01


def test_pictures_are_named_like_any_source(cli, inline, tiny, noise, tmp_path):
    for picture in noise(8, 96):
        Image.fromarray(picture.load()).save(tmp_path / f"{picture.name}.png")
    result = cli("audit", tiny.path, "--pictures", tmp_path, "--json")
    findings = json.loads(result.out)["findings"]
    assert [each["rate"] for each in findings if each["probe"] == "picture found"] == [100]


def test_what_could_not_be_tested_is_said(make, noise):
    text = audit(make(noise(3, 16), rotation="off", pitch=4)).markdown()
    assert "No puzzles suit these probes: order (turn)" in text
    assert "only a gross leak" in text


def test_a_suite_name_stays_text(tiny):
    report = audit(tiny)
    named = replace(report, info=report.info.model_copy(update={"suite": "<b>a|b</b>\n# *x*"}))
    assert named.markdown().startswith(r"Suite \<b\>a\|b\</b\> # \*x\*; images 8;")


def test_mistakes_get_one_message(cli, inline, tiny, make, noise, tmp_path):
    public = export_public(tiny, tmp_path / "public").path
    damaged = shutil.copytree(tiny.path, tmp_path / "damaged")
    shard = min((damaged / "puzzles").iterdir())
    data = shard.read_bytes()
    shard.write_bytes(data[:2000] + bytes(100) + data[2100:])
    for arguments, message in [
        ([tmp_path / "nothing"], "not a finished corpus"),
        ([public], "audit the full corpus"),
        ([make(noise(2, 16), pitch=4).path], "too few images"),
        ([damaged], f"{shard.name} is damaged"),
        ([tiny.path, "--alpha", 5], "--alpha is 5"),
        ([tiny.path, "--pictures", tmp_path / "nothing"], "is no dataset, folder or picture"),
    ]:
        result = cli("audit", *arguments)
        assert (result.code, result.out) == (1, "")
        assert message in result.err
