import pytest

from metsweep.cli import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_no_python_object(cli, name):
    shown = cli(name, "--help")
    assert shown.code == 0 and f"Usage: metsweep {name}" in shown.out
    assert "<class" not in shown.out and "<function" not in shown.out
