"""The names, flags and fields that the manual shows exist. The rest is free to change."""

import inspect
import re
from pathlib import Path

import pytest
from typer.main import get_command

import raccer
import raccer.cli.commands
import raccer.digits
import raccer_explorer.cli

DOCS = Path(__file__).parents[1] / "docs"
FOR_USERS = sorted(set(DOCS.glob("*.md")) - {DOCS / "architecture.md"})
MANUAL = "".join(page.read_text(encoding="utf-8") for page in FOR_USERS)
WORDS = set(re.findall(r"--[a-z-]+|\w+", MANUAL))

SEARCH = (
    "--fidelity --weights --iterations --exploration --max-actions --simulations --min-certainty "
    "--budget --temperature --seconds --seed"
)
AGENT = "--world --world-arg --agent --agent-arg"
STATE = "--state --observation --episode --step"
MANY = "--count --seeds --jobs --scheduler --out"
FLAGS = {
    "raccer explain": f"{AGENT} {STATE} --target --method --json {SEARCH}",
    "raccer consequences": f"{AGENT} {STATE}",
    "raccer episodes": f"{AGENT} {MANY}",
    "raccer review": f"{AGENT} {MANY} --episode --step --state --actions --goal --json "
    "--max-actions --simulations --seed --seconds",
    "raccer diagnose": f"{AGENT} {MANY} --seconds --json",
    "raccer compare": f"{AGENT} {MANY} --against --against-arg --check --json",
    "raccer evaluate": f"{AGENT} --states --sample --method --out --jobs --scheduler {SEARCH}",
    "raccer train agent": "--world --world-arg --steps --name --out",
    "raccer train ganterfactual": AGENT,
    "raccer train prototype": AGENT,
    "raccer train digits": "--out --data",
    "raccer digits explain": "--target --out --closest --models",
    "raccer digits evaluate": "--data --count --out --closest --models",
    "raccer study build": "--method --seed --out",
    "raccer study analyze": "--plot",
    "raccer-explorer": f"{AGENT} {STATE} --target --method --export --states --layout --size "
    f"--title --no-captions --no-table --paper-metrics --style --width --dpi {SEARCH}",
}
KEYWORDS = {
    raccer.digits.explain_digit: "classifier encoder",
    raccer_explorer.export_figure: "path size layout targets title captions table paper_metrics "
    "style dpi width world agent",
}
DOCUMENT = "world agent save open to_json"
MEMBERS = {
    raccer.Settings: SEARCH.replace("--", "").replace("-", "_"),
    raccer.World: "start step checked observe outcomes lists_outcomes deterministic categories "
    "feature_ranges field_names endings ending time_limit picture summary step_many read_state "
    "write_state show_state",
    raccer.Outcome: "state reward ended probability",
    raccer.Consequence: "action expected_return bad_ending return_interval bad_ending_interval "
    "runs",
    raccer.Episode: "actions rewards states steps ending total",
    raccer.Explanation: f"{DOCUMENT} state observation episode step target action_names parts "
    "own_action policy settings results",
    raccer.Result: "method gives seconds note advice status proved gap unfinished actions path "
    "counterfactual observation valid realistic proximity sparsity reachability fidelity "
    "uncertainty loss runs uncertainty_interval endings alternatives",
    raccer.Review: f"{DOCUMENT} open_all action_names action_space endings settings episode goal "
    "status note complete rescues stuck_from no_return curve flip trials holds expected_return "
    "costs luck",
    raccer.Diagnosis: f"{DOCUMENT} findings nothing_for dropped unfinished seeds test_seeds "
    "endings worst_return played trails",
    raccer.Comparison: f"{DOCUMENT} verdict decided_by seeds fixed broken return_change "
    "return_interval against agents",
}


def flags_of(name):
    program, *words = name.split()
    command = get_command((raccer.cli.commands if program == "raccer" else raccer_explorer.cli).app)
    for word in words:
        command = command.commands[word]
    return {parameter.opts[0] for parameter in command.params}


def test_every_public_name_is_in_the_manual():
    assert {*raccer.__all__, *raccer.digits.__all__, *raccer_explorer.__all__} <= WORDS


def test_every_flag_in_the_manual_is_checked():
    shown = {word for word in WORDS if re.match(r"--[a-z]", word)}
    assert shown - {"--help"} == set(" ".join(FLAGS.values()).split())


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    assert set(FLAGS[command].split()) <= flags_of(command)


def test_functions_take_their_parameters_in_the_order_shown():
    shown = dict(re.findall(r"^\| `(\w+)\(([^`]*)\)` \| (?:A|The|Rows)", MANUAL, re.MULTILINE))
    public = {name for name in raccer.__all__ if inspect.isfunction(getattr(raccer, name))}
    assert public <= shown.keys()
    for name in public:
        parameters = inspect.signature(getattr(raccer, name)).parameters
        assert list(parameters) == re.findall(r"\w+", shown[name])


@pytest.mark.parametrize("function", KEYWORDS, ids=lambda function: function.__name__)
def test_keywords(function):
    assert set(KEYWORDS[function].split()) <= WORDS & set(inspect.signature(function).parameters)


@pytest.mark.parametrize("kind", MEMBERS, ids=lambda kind: kind.__name__)
def test_members(kind):
    names = set(MEMBERS[kind].split())
    assert names <= set(dir(kind))
    assert names <= WORDS or kind is raccer.Settings  # The manual shows those as flags.
