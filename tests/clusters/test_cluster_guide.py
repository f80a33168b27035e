import re
from pathlib import Path

GUIDE = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text()


def test_the_guide_shows_what_the_commands_print(dryfit, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("cloud.yaml", re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1])
    steps = re.findall(r"^\$ dryfit ([^\n]*)\n(.*?)(?=^\$ |^```)", GUIDE, re.DOTALL | re.MULTILINE)
    assert len(steps) == 6
    for command, shown in steps:
        assert dryfit(*command.split()).out == shown
