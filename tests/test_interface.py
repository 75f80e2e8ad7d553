"""What is public stays. A release may add to these lists, and never take from them."""

import inspect

import msgspec
import pytest
from typer.main import get_command

import raccer
import raccer.cli.commands
import raccer.digits
import raccer_explorer.cli

SEARCH = (
    "--fidelity --weights --iterations --max-actions --simulations --min-certainty --budget --seed"
    " --temperature --seconds"
)
STATE = "--state --observation --episode --step"
ARGUMENTS = "--world-arg --agent-arg"
FLAGS = {
    "raccer explain": f"--world --agent {STATE} --target {ARGUMENTS} --method --json {SEARCH}",
    "raccer consequences": f"--world --agent {STATE} {ARGUMENTS} --json --simulations --seed "
    "--seconds",
    "raccer episodes": f"--world --agent --count {ARGUMENTS} --out --jobs --scheduler",
    "raccer review": f"--world --agent --episode --count --state --actions --goal {ARGUMENTS} "
    "--json --jobs --scheduler --max-actions --simulations --seed --seconds",
    "raccer evaluate": f"--world --agent --states --sample {ARGUMENTS} --method --out --jobs "
    f"--scheduler {SEARCH}",
    "raccer train agent": "--world --name --out --world-arg --steps --seed",
    "raccer train ganterfactual": f"--world --agent --out {ARGUMENTS} --seed",
    "raccer train prototype": f"--world --agent --out {ARGUMENTS} --seed",
    "raccer train digits": "--out --data --steps --seed",
    "raccer digits explain": "image --target --out --closest --models",
    "raccer digits evaluate": "--data --count --out --closest --models --seed",
    "raccer study build": "--method --seed --out",
    "raccer study analyze": "files --plot",
    "raccer-explorer": f"file --world --world-arg --agent --agent-arg {STATE} --target --method "
    "--export --states --layout --size --title --no-captions --no-table --paper-metrics --style "
    f"--width --dpi {SEARCH}",
}
PARAMETERS = {
    raccer.load_world: "source arguments",
    raccer.load_agent: "source world mask arguments",
    raccer.score: "world agent state target actions settings",
    raccer.consequences: "world agent state settings",
    raccer.play: "world agent seed state actions",
    raccer.review: "world agent episode goal settings",
    raccer.At: "state",
    raccer.Consequence: "action expected_return bad_ending return_interval bad_ending_interval "
    "runs",
    raccer.explain: "world agent state target methods settings",
    raccer.evaluate: "world agent states methods settings out jobs scheduler",
    raccer.Outcome: "state reward ended probability",
    raccer.digits.explain_digit: "image target classifier encoder closest",
    raccer_explorer.export_figure: "explanation path layout targets style width dpi world agent "
    "size title captions table paper_metrics",
}
FIELDS = {
    raccer.Settings: SEARCH.replace("--", "").replace("-", "_"),
    raccer.Explanation: "format version world agent action_names state policy target settings "
    "results observation",
    raccer.Result: "method status proved actions counterfactual valid realistic proximity sparsity "
    "reachability fidelity uncertainty loss seconds note path uncertainty_interval gap endings "
    "alternatives observation advice gives",
    raccer.Episode: "seed actions total ending start given from_state rewards states scores",
    raccer.Review: "format version world agent action_names endings settings episode goal status "
    "note rescues expected_return costs luck trials holds no_return complete",
}


def commands(name, command):
    if not hasattr(command, "commands"):
        return {name: " ".join(parameter.opts[0] for parameter in command.params)}
    children = (commands(f"{name} {word}", child) for word, child in command.commands.items())
    return {key: flags for child in children for key, flags in child.items()}


def test_names():
    assert " ".join(raccer.__all__) == (
        "Agent At Consequence Episode Explanation InputError Outcome Result Review Settings World "
        "consequences evaluate explain load_agent load_world play review score"
    )
    assert raccer.digits.__all__ == ["DigitResult", "explain_digit"]
    assert raccer_explorer.__all__ == ["export_figure"]


def test_commands_and_flags():
    found = commands("raccer", get_command(raccer.cli.commands.app))
    assert found | commands("raccer-explorer", get_command(raccer_explorer.cli.app)) == FLAGS


@pytest.mark.parametrize("function", PARAMETERS, ids=lambda function: function.__name__)
def test_parameters(function):
    assert " ".join(inspect.signature(function).parameters) == PARAMETERS[function]


@pytest.mark.parametrize("kind", FIELDS, ids=lambda kind: kind.__name__)
def test_fields(kind):
    assert " ".join(field.name for field in msgspec.structs.fields(kind)) == FIELDS[kind]
