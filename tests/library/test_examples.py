"""The examples and the tutorial. Each checks its own results, and raises if the validation layer speaks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
PICTURES = {
    "01_squares.py": None,
    "02_particles.py": "particles.png",
    "03_mip_chain.py": "mip_chain.png",
    "04_deferred.py": "deferred.png",
    "05_ray_tracing.py": "ray_tracing.png",
    "06_slang.py": "slang.png",
}


def run(folder, *arguments, **settings):
    settings |= {"SYNCPROOF_DEVICE": "lavapipe", "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, *arguments], cwd=folder, env=os.environ | settings, check=True, timeout=600)


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/0*.py")))
def test_an_example_runs_from_anywhere_with_no_arguments(script, tmp_path):
    run(tmp_path, ROOT / "examples" / script)
    assert [path.name for path in tmp_path.iterdir()] == [PICTURES[script]] * bool(PICTURES[script])
    for path in tmp_path.iterdir():
        assert len(np.unique(np.asarray(Image.open(path)).reshape(-1, 3), axis=0)) > 500


@pytest.mark.system
def test_the_particles_run_in_a_window(display, tmp_path):
    closing = "import glfw; frames = iter(range(3, -1, -1)); glfw.window_should_close = lambda _: not next(frames)"
    script = f"{closing}; import runpy, sys; runpy.run_path(sys.argv[1]); assert next(frames, None) is None"
    run(tmp_path, "-c", script, ROOT / "examples" / "02_particles.py", "--window", DISPLAY=display)


def test_the_tutorial_is_the_particle_example_and_runs(tmp_path):
    def lines(code):
        return [line for line in code.splitlines() if line]

    example = (ROOT / "examples" / "02_particles.py").read_text().split('"""', 2)[2]
    assert lines(code_of("tutorial.md")) == lines(example)
    run(tmp_path, "-c", code_of("tutorial.md"))
    assert (tmp_path / "particles.png").exists()


def test_the_code_in_the_reference_runs(tmp_path):
    run(tmp_path, "-c", code_of("library.md"))
    assert (tmp_path / "graph.json").exists()
