import shutil
from pathlib import Path

import numpy as np
import pytest

from raccer.worlds.files import loaded

LADDERS = Path(__file__).with_name("ladders.py")


@pytest.fixture(scope="session")
def ladders():
    return loaded(str(LADDERS))


@pytest.fixture
def in_a_user_s_folder(tmp_path, monkeypatch):
    """With ladders.py, and an agent that climbs everywhere but on rung 3."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(LADDERS, tmp_path)
    np.save("climber.npy", [[1.0, 0.0] if rung == 3 else [0.0, 1.0] for rung in range(6)])
