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


def test_clean_lists_every_folder_of_the_shared_cache(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    folders = [tmp_path / "cache" / name for name in ("envs/cpu-1", "converted", "spice")]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "file").write_bytes(b"0" * 1000)
    (tmp_path / "results").mkdir()

    assert main(["clean", "--results", str(tmp_path / "results")]) == 0
    said = capsys.readouterr().out
    assert "Shared cache: 3.00kB" in said and all(str(folder) in said for folder in folders)
