"""`.ci/check-wheel` runs the demo without torch. This covers a missing encoder."""

from metsweep.cli import demo


def test_the_demo_says_what_it_left_out_and_finishes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "PHOTOGRAPHS", {"chelsea.png": "CC0"})
    monkeypatch.setattr(demo, "UNTRAINED", ("random", "seam"))
    monkeypatch.setenv("METSWEEP_ENCODER", str(tmp_path / "nothing"))
    outcome = cli("demo", "--out", tmp_path / "demo", "--workers", 1)
    assert outcome.code == 0
    assert "Left out content-only, jigsync, seamfit" in outcome.err
    assert "METSWEEP_ENCODER" in outcome.err
    assert "seam" in outcome.out and "jigsync" not in outcome.out
    assert (tmp_path / "demo" / "puzzles.png").is_file()
    assert (tmp_path / "demo" / "site" / "leaderboard.md").is_file()


def test_the_demo_leaves_a_users_folder_alone(cli, tmp_path):
    (tmp_path / "puzzles.png").write_text("mine")
    assert cli("demo", "--out", tmp_path).code == 1
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
