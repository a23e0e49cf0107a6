import runpy
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

EXAMPLES = Path(__file__).parents[2] / "examples"
PRINTS = {
    "communities": "5 communities",
    "dna_reads": "12 genes",
    "image_segmentation": "6 segments",
    "log_lines": "born ['disk <*> is failing: <*> bad sectors']",
    "shapes_in_noise": "5 clusters",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_finds_what_it_planted_and_draws_it(script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path / "picture.png")])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-1].startswith(PRINTS[script.stem])
    assert imread(tmp_path / "picture.png").std() > 0.05
