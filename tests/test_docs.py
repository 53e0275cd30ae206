"""What MkDocs does not check: links and paths outside the manual, and that examples work."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import metsweep
from metsweep.cli import COMMANDS
from metsweep.families import get_family

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def blocks(page, language):
    found = FENCED.findall(page.read_text(encoding="utf-8"))
    return [code for kind, code in found if kind == language]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def run_commands(page, cli):
    """Run the page's `sh` blocks, and return what the last command printed.

    A block that installs something, or is too slow, is marked `console` and is left out.
    """
    for line in "".join(blocks(page, "sh")).splitlines():
        _, command, *arguments = shlex.split(line)
        workers = ["--workers=1"] if command in ("generate", "run") else []
        outcome = cli(command, *arguments, *workers)
        assert outcome.code == 0, outcome.err
    return outcome.out


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The tutorial's working folder, with its photographs."""
    (tmp_path / "docs").symlink_to(DOCS)
    folder = tmp_path / "build" / "tutorial"
    (folder / "photos").mkdir(parents=True)
    monkeypatch.chdir(folder)
    exec(blocks(DOCS / "tutorial.md", "python")[0], {})
    return folder


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_lead_to_a_file_and_a_heading(name):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(ROOT / name)):
        path, _, anchor = link.partition("#")
        target = ROOT / (path or name)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_source_files_that_pages_name_exist():
    named = re.compile(r"[` ]((?:metsweep|baselines|jigsync_ref|leaderboard|tests)/[\w/.]*[\w/])")
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS.rglob("*.md")]
    paths = {path for page in pages for path in named.findall(page.read_text(encoding="utf-8"))}
    assert "metsweep/cli/generate.py" in paths
    assert [path for path in sorted(paths) if not (ROOT / path).exists()] == []


def test_the_index_links_every_page():
    linked = set(re.findall(r"\]\(([^)#]+\.md)", prose(DOCS / "index.md")))
    pages = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")}
    assert linked == pages - {"index.md"}


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_the_page_of_commands_has_every_flag(cli, command):
    table, _, shared = prose(DOCS / "reference" / "commands.md").partition("\n## ")
    (row,) = re.findall(rf"^\| \[?`{command}`.*", table, re.MULTILINE)
    flags = set(re.findall(r"^  (--[\w-]+)", cli(command, "--help").out, re.MULTILINE))
    assert {flag for flag in flags if not re.search(f"`{flag}[` ]", row + shared)} == {"--help"}
    assert set(re.findall(r"`(--[\w-]+)`", row)) - {"--license"} <= flags


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_the_tutorial_works_as_written(cli, folder):
    run_commands(DOCS / "tutorial.md", cli)
    for file in "puzzles.png", "seam.png", "site/index.html":
        assert (folder / file).stat().st_size > 0


def test_the_manual_quotes_the_example_of_damage_exactly():
    page = (DOCS / "how-to" / "extend.md").read_text(encoding="utf-8")
    for name in "stain.py", "stained.yaml":
        assert (DOCS / "examples" / name).read_text(encoding="utf-8") in page


@pytest.mark.slow
def test_the_example_plug_in_works_as_written(cli, folder, monkeypatch, request):
    page = DOCS / "how-to" / "extend.md"
    (folder / "my_plugin.py").write_text("\n".join(blocks(page, "python")))
    groups = tomllib.loads(blocks(page, "toml")[0])["project"]["entry-points"]
    (installed := folder / "my_plugin-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: my-plugin\nVersion: 1\n")
    with (installed / "entry_points.txt").open("w") as file:
        for group, entries in groups.items():
            print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)
    monkeypatch.syspath_prepend(folder)
    request.addfinalizer(lambda: sys.modules.pop("my_plugin", None))

    assert "dust 0.3 Row" in run_commands(page, cli)
    assert set(pd.read_parquet("dusty/manifest.parquet")["dust"]) == {0, 0.1, 0.3}

    _, truth = metsweep.make_puzzle("photos/coffee.png", metsweep.BreakCondition(2, dust=0.1))
    assert get_family("breaks").metrics["placed"].of(truth, truth) == 100
