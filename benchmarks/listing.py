"""Lists the states of fresh GridWorlds here and in another checkout, and compares the graphs.

python benchmarks/listing.py OTHER_CHECKOUT
"""

import hashlib
import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from time import process_time

ROUNDS = 3
STARTS = 6
RULES = ({}, {"wall_regrowth": 0.3, "wall_reward": -2}, {"size": 6})


def measure():
    import numpy as np

    import raccer
    from raccer.core.jobs import finish

    is_old = (Path(raccer.__file__).parent / "dynamics").is_dir()
    module = import_module("raccer.dynamics.transitions" if is_old else "raccer.simulate.graph")
    figures = {}
    for rules in ({"size": 3}, *RULES):  # The first only imports what listing needs.
        seconds, digest = [], hashlib.sha256()
        for seed in range(STARTS):
            world = raccer.load_world("gridworld", **rules)
            start, began = world.start(np.random.default_rng(seed)), process_time()
            table = finish(module.listing(world, start))
            seconds.append(process_time() - began)
            matrix = table.transitions
            arrays = (table.states[1:], table.row_of, matrix.indptr, matrix.indices, matrix.data)
            for array in (*arrays, table.rewards, table.endings["goal"]):
                digest.update(np.asarray(array, dtype=float).round(12).tobytes())
        figures[str(rules)] = 1000 * min(seconds), len(table.states), digest.hexdigest()
    print(json.dumps(figures))


def run_in(checkout):
    paths = os.pathsep.join(str(checkout / part) for part in ("engine", "assets"))
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, __file__], env=environment))


def main(other):
    rounds = [(run_in(other), run_in(Path(__file__).resolve().parents[1])) for _ in range(ROUNDS)]
    print("| Rules | States | There, ms | Here, ms | Same graphs |")
    print("| --- | ---: | ---: | ---: | --- |")
    for rules in map(str, RULES):
        there, here = (min(pair[side][rules] for pair in rounds) for side in (0, 1))
        print(f"| {rules} | {here[1]:,} | {there[0]:.1f} | {here[0]:.1f} | {there[2] == here[2]} |")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) > 1 else measure()
