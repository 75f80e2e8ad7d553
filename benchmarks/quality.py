"""Our answers beside the authors' own, query by query, and how many the exact search proves.

python benchmarks/quality.py REFERENCE_FOLDER
"""

import csv
import sys
from pathlib import Path

import numpy as np

import raccer
from raccer.text.metrics import table_text

HEADER = ["Agent", "Answerable", "Found", "Best possible", "Mean loss", "Exact's", "Proved"]


def row(folder, kind):
    world = raccer.load_world(f"{folder.name}-published")
    agent = raccer.load_agent(folder / f"{kind}.zip", world)
    with (folder / "queries.csv").open() as file:
        queries = [query for query in csv.DictReader(file) if query["agent"] == kind]

    def results(method, fidelity):
        settings = raccer.Settings(fidelity=fidelity)
        asked = ((query["state"], query["target"], method, settings) for query in queries)
        return [raccer.explain(world, agent, *question).results[0] for question in asked]

    def losses(answers):
        return np.array([np.nan if result.loss is None else result.loss for result in answers])

    terms = ("reachability", "fidelity_mean", "uncertainty")
    theirs = np.array([sum(float(query[term] or "nan") for term in terms) for query in queries])
    exact = {fidelity: results("exact", fidelity) for fidelity in ("product", "mean")}
    ours, best = losses(results("raccer", "mean")), losses(exact["mean"])
    both = np.isfinite(theirs + ours)
    return [
        f"{folder.name}, {kind}",
        f"{np.isfinite(best).sum()} of {len(queries)}",
        " → ".join(str(np.isfinite(each).sum()) for each in (theirs, ours)),
        " → ".join(str((each <= best + 1e-4).sum()) for each in (theirs, ours)),
        " → ".join(f"{each[both].mean():.3f}" for each in (theirs, ours)),
        f"{best[both].mean():.3f}",
        ", ".join(str(sum(result.proved for result in each)) for each in exact.values()),
    ]


if __name__ == "__main__":
    folders = [Path(sys.argv[1]) / name for name in ("gridworld", "frozen-lake")]
    rows = [row(folder, kind) for folder in folders for kind in ("trained", "suboptimal")]
    print(table_text([HEADER, *rows], "markdown"))
