"""Time for each query of the authors' trained agents, beside a literal Algorithm 1; and scaling.

python benchmarks/search.py REFERENCE_FOLDER
"""

import csv
import sys
import tracemalloc
from pathlib import Path
from time import perf_counter

import numpy as np
from literal import LiteralRaccer
from threadpoolctl import threadpool_limits

import raccer
from raccer.core.jobs import finish
from raccer.simulate.graph_cache import state_graph
from raccer.text.metrics import table_text

BASELINE_QUERIES = 10


def timed(work, *arguments):
    start = perf_counter()
    result = work(*arguments)
    return 1000 * (perf_counter() - start), result


def speed_rows(reference, name):
    world, agent_zip = raccer.load_world(f"{name}-published"), reference / name / "trained.zip"
    with (reference / name / "queries.csv").open() as file:
        queries = [
            (world.read_state(row["state"]), world.read_action(row["target"]))
            for row in csv.DictReader(file)
            if row["agent"] == "trained"
        ]
    drawn = np.random.default_rng(0).choice(len(queries), BASELINE_QUERIES, replace=False)
    literal = LiteralRaccer(world, agent_zip)
    baseline = [timed(literal.search, *queries[place])[0] for place in drawn]

    def row(method, times, proved):
        figures = (np.mean(times), *np.percentile(times, [50, 95, 100]))
        ratio = np.mean(baseline) / np.mean(times)
        return [name, method, *(f"{ms:,.1f}" for ms in figures), f"{ratio:,.0f}×", proved]

    yield row(f"literal, {BASELINE_QUERIES} queries", baseline, "")
    for method in ("raccer", "exact"):
        for fidelity in ("product", "mean"):
            # A newly loaded agent has nothing cached, so listing states and bounds is timed too.
            agent, settings = (
                raccer.load_agent(agent_zip, world),
                raccer.Settings(fidelity=fidelity),
            )
            runs = [
                timed(raccer.explain, world, agent, *query, method, settings) for query in queries
            ]
            proved = sum(explanation.results[0].proved for _, explanation in runs)
            tally = f"{proved} of {len(runs)}" if method == "exact" else ""
            yield row(f"{method}, {fidelity}", [ms for ms, _ in runs], tally)


def scaling_row(size):
    """One cold question, on an agent that heads for the dragon's row and shoots there."""
    world = raccer.load_world("gridworld", size=size)

    def scores(seen):
        gap = (seen == 2).argmax(axis=1) // size - (seen == 1).argmax(axis=1) // size
        return np.column_stack([0 * gap, gap > 0, 0 * gap, gap < 0, 0 * gap, gap == 0]) * 2.0

    state = "/".join(["." * (size - 1) + "D", *["." * size] * (size - 2), "A" + "." * (size - 1)])

    def ask():
        agent = raccer.load_agent(scores, world)
        assert raccer.explain(world, agent, state, "SHOOT", "exact").results[0].proved
        return agent

    milliseconds, agent = min((timed(ask) for _ in range(3)), key=lambda run: run[0])
    graph = finish(state_graph(world, agent, world.read_state(state)))
    transitions = int(np.diff(graph.transitions.indptr)[graph.row_of].sum())
    tracemalloc.start()
    ask()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [
        f"{size}×{size}",
        *(f"{count:,.0f}" for count in (len(graph.states) - 1, transitions, milliseconds)),
        f"{peak / 2**20:.1f}",
        f"{1000 * milliseconds / transitions:.2f}",
        f"{peak / transitions:.0f}",
    ]


def main(reference):
    header = ["World", "Search", "Mean ms", "Median", "95%", "Worst", "Faster", "Proved"]
    rows = [row for name in ("gridworld", "frozen-lake") for row in speed_rows(reference, name)]
    print(table_text([header, *rows], "markdown"))
    header = [
        "Board",
        "States",
        "Transitions",
        "ms",
        "Peak MB",
        "µs a transition",
        "Bytes a transition",
    ]
    print(table_text([header, *map(scaling_row, (5, 6, 7))], "markdown"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
