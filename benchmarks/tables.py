"""Rebuilds the paper's Tables 2 and 3 in tables.md, and prints the same for the bundled agents.

python benchmarks/tables.py REFERENCE_FOLDER
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import raccer
from raccer.text.metrics import summarize, table_text

HERE = Path(__file__).parent
FIELDS = ("realistic", "proximity", "sparsity", "valid", "reachability", "fidelity", "uncertainty")
HEADER = (
    "Found %",
    "Realistic",
    "Proximity ↑",
    "Sparsity ↓",
    "Valid ↑",
    "R ↓",
    "F ↓",
    "S ↓",
    "Loss ↓",
)
OURS = {
    "RACCER, N = 10": ("raccer", 10),
    "RACCER, scored exactly": ("raccer", None),
    "Exact search": ("exact", None),
    "GANterfactual-RL": ("ganterfactual", None),
    "Prototype": ("prototype", None),
}
# Gajcin and Dusparic, Tables 2 and 3: the share found, then FIELDS.
PAPER = {
    ("gridworld", "trained"): (
        (75.4, 1, 0.99, 0.11, 1, 0.13, 0.79, 0.18),
        (100, 0.76, 0.98, 0.19, 0.58, 0.98, 1, 0.99),
    ),
    ("frozen-lake", "trained"): (
        (80.75, 1, 0.96, 0.14, 1, 0.15, 0.6, 0.08),
        (100, 1, 0.9, 0.61, 0.46, 1, 1, 1),
    ),
    ("gridworld", "suboptimal"): (
        (77.6, 1, 0.99, 0.11, 1, 0.14, 0.82, 0.26),
        (100, 0.47, 0.98, 0.24, 0.55, 0.99, 1, 1),
    ),
    ("frozen-lake", "suboptimal"): (
        (43.5, 1, 0.97, 0.14, 1, 0.1, 0.76, 0.07),
        (100, 1, 0.87, 0.81, 0.2, 1, 1, 1),
    ),
}
BUNDLED = {"gridworld": ("careful", "hasty", "novice"), "frozen-lake": ("trained", "novice")}
COLOURS = {
    "Paper: RACCER": "#9aa3b5",
    "RACCER, N = 10": "#8fb4f2",
    "RACCER, scored exactly": "#2360cc",
    "Exact search": "#0b7285",
    "Paper: GANterfactual-RL": "#d9c3ad",
    "GANterfactual-RL": "#b85708",
    "Prototype": "#8744b8",
}
INTRODUCTION = """# Result tables

`python benchmarks/tables.py REFERENCE` writes this page and its plot.
[Benchmarks](README.md) says where that folder comes from, and how to read the tables.

Each agent is asked, in 100 states, about every action that it does not choose, with `mean` fidelity
and otherwise default settings. Metrics are means over the answers found. R, F and S are
reachability, fidelity and uncertainty, and the loss is their sum.

![Share found and mean loss of each method on the authors' agents](tables.svg)
"""


def measured(world, agent, states):
    table = {}
    for title, (method, simulations) in OURS.items():
        settings = raccer.Settings(fidelity="mean", simulations=simulations)
        summary = summarize(raccer.evaluate(world, agent, states, method, settings))[method]
        share = 100 * summary.statuses["found"] / summary.queries
        table[title] = (share, *(summary.means[field] for field in FIELDS))
    print(world.name, agent.name, "done", file=sys.stderr)
    return table


def section(title, table):
    rows = [
        [name, f"{share:.1f}", *(f"{value:.2f}" for value in (*values, sum(values[-3:])))]
        for name, (share, *values) in table.items()
    ]
    return f"\n### {title}\n\n" + table_text([["", *HEADER], *rows], "markdown")


def plot(tables):
    plt.rcParams.update({"font.size": 9, "svg.hashsalt": "tables", "svg.fonttype": "none"})
    figure, axes = plt.subplots(
        2, len(tables), figsize=(9.5, 4.6), sharey=True, layout="constrained"
    )
    for (found, loss), (title, table) in zip(axes.T, tables.items(), strict=True):
        values = np.array([table[name] for name in COLOURS])
        found.set_title(title)
        for plane, lengths, label, style, most in (
            (found, values[:, 0], "Answers found, %", "%.0f", 118),
            (loss, values[:, -3:].sum(axis=1), "Mean loss of those", "%.2f", 3.7),
        ):
            bars = plane.barh(list(COLOURS), lengths, color=list(COLOURS.values()))
            plane.bar_label(bars, fmt=style, padding=2)
            plane.set(xlabel=label, xlim=(0, most), xticks=[])
            plane.spines[["top", "right", "bottom"]].set_visible(False)
    axes[0, 0].invert_yaxis()
    figure.savefig(HERE / "tables.svg", metadata={"Date": None, "Creator": None})


def main(reference):
    authors = {}
    for (name, kind), (search, gan) in PAPER.items():
        world = raccer.load_world(f"{name}-published")
        agent = raccer.load_agent(reference / name / f"{kind}.zip", world)
        table = {"Paper: RACCER": search, "Paper: GANterfactual-RL": gan}
        table |= measured(world, agent, reference / name / "facts.csv")
        authors[f"{name}, {kind}"] = {method: table[method] for method in COLOURS}
    page = INTRODUCTION + "\n## The authors' agents (the paper's Tables 2 and 3)\n"
    page += "".join(section(title, table) for title, table in authors.items())
    plot(authors)
    (HERE / "tables.md").write_text(page, encoding="utf-8")
    for name, agents in BUNDLED.items():
        world = raccer.load_world(name)
        for agent in agents:
            table = measured(world, raccer.load_agent(agent, world), 100)
            print(section(f"{name}, {agent}", table))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
