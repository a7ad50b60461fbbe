"""What the `vidgraph` command tells a newcomer."""

import pytest

from vidgraph.cli.main import main


def test_without_arguments_it_lists_the_commands_with_caption_first(capsys):
    assert main([]) == 2
    assert capsys.readouterr().err.partition("\n  COMMAND\n")[2].split()[0] == "caption"


@pytest.mark.parametrize(("preset", "needs_data"), [("demo", False), ("finetune", True)])
def test_init_asks_for_data_only_if_the_preset_needs_some(tmp_path, capsys, preset, needs_data):
    assert main(["init", str(tmp_path), "--preset", preset]) == 0
    assert ("add the data" in capsys.readouterr().err) == needs_data
