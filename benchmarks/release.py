"""`raccer` and `exact` here and in another checkout: the same seeded results, and their times.

python benchmarks/release.py OTHER_CHECKOUT

For the first release: mkdir old && git archive 8091a82 | tar -x -C old
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from time import process_time

ROUNDS = 3
CASES = {"gridworld": "careful", "frozen-lake": "trained"}
SEARCHES = {
    "raccer": ("raccer", {}),
    "raccer, 10 runs": ("raccer", {"simulations": 10, "fidelity": "mean"}),
    "exact": ("exact", {}),
}
COMPARED = ("status", "proved", "actions", "counterfactual", "loss")


def measure():
    """Through the public interface alone, so that it runs on any release."""
    import numpy as np

    import raccer

    figures = {}
    for name, source in CASES.items():
        world, rng = raccer.load_world(name), np.random.default_rng(0)
        states = [world.start(rng) for _ in range(12)]
        raccer.explain(world, raccer.load_agent(source, world), states[0], 0, "exact")  # Imports.
        for title, (method, options) in SEARCHES.items():
            agent, settings = raccer.load_agent(source, world), raccer.Settings(**options)
            started = process_time()
            results = [
                raccer.explain(world, agent, state, target, method, settings).results[0]
                for state in states
                for target in range(len(world.action_names))
            ]
            milliseconds = 1000 * (process_time() - started) / len(results)
            answers = [[getattr(result, field) for field in COMPARED] for result in results]
            figures[f"{name} | {title}"] = milliseconds, answers
    print(json.dumps(figures))


def run_in(checkout):
    paths = os.pathsep.join(str(checkout / part) for part in ("engine", "assets"))
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, __file__], env=environment))


def main(other):
    rounds = [(run_in(other), run_in(Path(__file__).resolve().parents[1])) for _ in range(ROUNDS)]
    print("| World | Search | There, ms | Here, ms | Same results |")
    print("| --- | --- | ---: | ---: | ---: |")
    for case in rounds[0][0]:
        there, here = (min(pair[side][case] for pair in rounds) for side in (0, 1))
        same = sum(old == new for old, new in zip(there[1], here[1], strict=True))
        print(f"| {case} | {there[0]:.1f} | {here[0]:.1f} | {same} of {len(here[1])} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve()) if sys.argv[1:] else measure()
