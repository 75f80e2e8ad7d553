import shutil
from concurrent.futures import ThreadPoolExecutor

from raccer.digits.api import BUNDLED
from raccer.digits.search import load_explainer


def test_jobs_that_start_together_share_one_loading(tmp_path):
    path = tmp_path / "digits.safetensors"
    shutil.copy(BUNDLED, path)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(load_explainer, [path] * 3)
    assert all(other is first for other in others)
