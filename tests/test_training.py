import shutil
import subprocess
import sys

from conftest import EXAMPLES
from safetensors.torch import load_file

from cascade_style.nn.trained import ARCHITECTURES, FOLDER


def test_training_on_a_users_folder_gives_loadable_weights_and_resumes(tmp_path):
    line = [sys.executable, "-m", "training.train", EXAMPLES, tmp_path, "--effort", "0.0001", "--only", "fast"]
    (tmp_path / "units.safetensors").write_bytes((FOLDER / "units.safetensors").read_bytes())
    first, second = (subprocess.check_output(line, cwd=EXAMPLES.parent, text=True) for _ in range(2))
    assert "fast 2/2" in first and "fast 2/2" not in second
    assert first.splitlines()[-1] == second.splitlines()[-1]
    ARCHITECTURES["fast"]().load_state_dict(load_file(tmp_path / "fast.safetensors"))


def test_the_grader_trains_on_a_users_folder(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("palace", "gate", "astronaut"):
        shutil.copy(EXAMPLES / f"{name}.jpg", tmp_path / "photos")
    line = [sys.executable, "-m", "training.grades", tmp_path / "photos", tmp_path, "--steps", "2"]
    assert "On held-out photographs" in subprocess.check_output(line, cwd=EXAMPLES.parent, text=True)
    ARCHITECTURES["grader"]().load_state_dict(load_file(tmp_path / "grader.safetensors"))


def test_the_shipped_weights_stay_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 30e6
