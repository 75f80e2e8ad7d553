"""A state_dict plays as its network does in torch, by our reader or by the user's class."""

import pickle
import re
import sys
import textwrap
import warnings
import zipfile
from itertools import pairwise

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from raccer import InputError, load_agent, load_world
from raccer.agents import UnclearAgent
from raccer.agents.matching_worlds import fitting_worlds

SEEN = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def pole():
    return load_world("CartPole-v1")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlp(*widths, activation=nn.ReLU):
    pairs = [(nn.Linear(a, b), activation()) for a, b in pairwise(widths)]
    return nn.Sequential(*[part for pair in pairs for part in pair][:-1])


def outputs(network, seen=SEEN):
    return pytest.approx(network(torch.tensor(seen)).detach().numpy(), abs=1e-5)


def renamed(network, prefix):
    return {prefix + name: tensor for name, tensor in network.state_dict().items()}


def as_saved_on_a_gpu(value, path):
    torch.save(value, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0"))
    assert b"cuda:0" in path.read_bytes()


SAVERS = {
    "model.pt": torch.save,
    "q.cleanrl_model": torch.save,
    "checkpoint.pth.tar": torch.save,
    "no_suffix": torch.save,
    "gpu.pth": as_saved_on_a_gpu,
    "legacy.pth": lambda value, path: torch.save(value, path, _use_new_zipfile_serialization=False),
    "pickled.pkl": lambda value, path: path.write_bytes(pickle.dumps(value)),
    "model.safetensors": safetensors.torch.save_file,
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("kind", [torch.float32, torch.bfloat16])
def test_each_format(name, kind, pole, tmp_path):
    network = mlp(4, 8, 8, 8, 8, 8, 6, 2).to(kind)  # Its layer 10 sorts before its layer 2.
    SAVERS[name](network.state_dict(), tmp_path / name)
    agent = load_agent(tmp_path / name, pole, activation="relu")
    assert agent.policy(SEEN) == outputs(network.float())


LAYOUTS = {
    "checkpoint": lambda net, other: {
        "episode": np.int64(600),
        "rewards": [1.0] * 99,
        "optimizer": torch.optim.SGD(net.parameters(), 0.1).state_dict(),
        "model_state_dict": net.state_dict(),
    },
    "DataParallel": lambda net, other: renamed(net, "module."),
    "target beside": lambda net, other: {
        "target_net": other.state_dict(),
        "policy_net": net.state_dict(),
    },
    "target inside": lambda net, other: renamed(other, "target.") | renamed(net, "online."),
    "critic beside": lambda net, other: {"critic": other.state_dict(), "actor": net.state_dict()},
    "CleanRL's PPO": lambda net, other: renamed(mlp(4, 8, 1), "critic.") | renamed(net, "actor."),
    "shared trunk": lambda net, other: (
        renamed(net[0], "fc.") | renamed(nn.Linear(8, 1), "value_head.") | renamed(net[2], "fc_pi.")
    ),
    "defined out of order": lambda net, other: renamed(net[2], "out.") | renamed(net[0], "hidden."),
    "parameters": lambda net, other: dict(net.named_parameters()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_acting_network_is_found(layout, pole, tmp_path):
    network = mlp(4, 8, 2, activation=nn.Tanh)
    torch.save(LAYOUTS[layout](network, mlp(4, 8, 2)), tmp_path / "a.pt")
    agent = load_agent(tmp_path / "a.pt", pole, activation="Tanh")
    assert agent.policy(SEEN) == outputs(network)
    assert agent.has_values == (layout not in ("critic beside", "CleanRL's PPO", "shared trunk"))


@pytest.mark.parametrize(("prefix", "activation"), [("network.", nn.ReLU), ("actor.", nn.Tanh)])
def test_the_usual_activation_is_offered_first(prefix, activation, pole, tmp_path):
    torch.save(renamed(mlp(4, 8, 2), prefix), tmp_path / "a.pt")
    with pytest.raises(UnclearAgent) as unclear:
        load_agent(tmp_path / "a.pt", pole)
    first, *others = unclear.value.readings
    assert (first.arguments, first.usual) == ({"activation": activation.__name__}, True)
    assert not any(reading.usual for reading in others)


def test_one_hot_inputs(tmp_path):
    network, lake = mlp(16, 8, 4), load_world("FrozenLake-v1")
    torch.save({"activation": "relu", "state_dict": network.state_dict()}, tmp_path / "a.pt")
    for source in (tmp_path / "a.pt", network):
        agent = load_agent(source, lake)
        assert agent.policy(np.arange(16)) == outputs(network, np.eye(16, dtype=np.float32))
        assert "one-hot" in agent.notes[0]


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        (mlp(4, 8, 3).state_dict(), "3 outputs, and CartPole-v1 has 2 actions"),
        (mlp(5, 8, 2).state_dict(), "takes 5 numbers, and CartPole-v1 gives 4. Choose"),
        (mlp(12, 8, 2).state_dict(), r"FrameStackObservation\(stack_size=3"),
        (nn.LSTM(4, 2).state_dict(), "recurrent"),
        (mlp(4, 2).state_dict() | {"actor_logstd": torch.zeros(2)}, "continuous"),
        ({"a": mlp(4, 2).state_dict(), "b": mlp(4, 2).state_dict()}, "several agents: a, b"),
        ({"epoch": 3}, "holds no Q-table and no network"),
    ],
    ids=range(7),
)
def test_networks_that_cannot_play_here(tensors, message, pole, tmp_path):
    torch.save(tensors, tmp_path / "a.pt")
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "a.pt", pole)


TRAINING = """
import torch
from torch import nn

class Network(nn.Module):
    def __init__(self):
        super().__init__()
        {}

    def forward(self, x):
        return {}
"""
UNCLEAR = {
    "dueling heads": (
        "self.fc, self.value, self.advantage = nn.Linear(4, 8), nn.Linear(8, 1), nn.Linear(8, 2)",
        "self.value(self.fc(x)) + self.advantage(self.fc(x))",
    ),
    "one chain": (
        "self.fc, self.V, self.A = nn.Linear(4, 8), nn.Linear(8, 1), nn.Linear(8, 2)",
        "self.V(self.fc(x)) + self.A(self.fc(x))",
    ),
    "a value head": (
        "self.fc, self.V, self.A = nn.Linear(4, 2), nn.Linear(2, 1), nn.Linear(2, 2)",
        "self.V(self.fc(x)) + self.A(self.fc(x))",
    ),
    "normalisation": (
        "self.net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 2))",
        "self.net(x)",
    ),
    "convolution": ("self.net = nn.Conv1d(1, 1, 3)", "self.net(x[:, None])[:, 0]"),
    "no linear layer": (
        "self.net = nn.ParameterDict({'w_mu': torch.randn(4, 2), 'w_sigma': torch.randn(4, 2)})",
        "x @ (self.net.w_mu + self.training * self.net.w_sigma * torch.randn(4, 2))",
    ),
}
UNSHAPED = ("convolution", "no linear layer")
"""Their tensors do not show the world's shapes."""
PLAIN = "self.net = nn.Linear(4, 2)", "self.net(x).sin()"


def defined(parts, folder, file="model.py"):
    """The network of a training script, which is written into the folder."""
    code, script = TRAINING.format(*parts), {"__name__": "__main__"}
    (folder / file).write_text(code)
    exec(code, script)
    return script["Network"]().eval()


@pytest.mark.parametrize("reason", UNCLEAR)
def test_the_class_that_is_asked_for_reads_the_network(reason, pole, tmp_path):
    network, path = defined(UNCLEAR[reason], tmp_path), tmp_path / "a.pt"
    torch.save({"net": renamed(network, "module."), "critic": mlp(4, 1).state_dict()}, path)
    with pytest.raises(UnclearAgent, match=reason) as unclear:
        load_agent(path, pole)
    [reading] = unclear.value.readings
    assert [fit.name for fit in fitting_worlds(path)[:1]] == [pole.name] * (reason not in UNSHAPED)
    assert reading.needs == ("network",) and "weights_only" not in str(unclear.value)
    assert reading.fields == {"network": f"{tmp_path / 'model.py'}:Network()"}
    agent = load_agent(path, pole, network="model.py:Network")
    assert agent.policy(SEEN) == outputs(network) and agent.arguments == reading.fields
    assert load_agent(path, pole, **agent.arguments).checksum == agent.checksum


def test_a_class_s_checksum_follows_the_modules_that_it_imports(pole, tmp_path):
    network = defined(("self.net = nn.Linear(4, 2)", "self.net(x)"), tmp_path)
    torch.save(network.state_dict(), tmp_path / "a.pt")
    (tmp_path / "scaled.py").write_text("import gains\nfrom model import Network")
    checksums = set()
    for gain in (1, 20):
        (tmp_path / "gains.py").write_text(f"GAIN = {gain}")
        checksums.add(load_agent(tmp_path / "a.pt", pole, network="scaled.py:Network").checksum)
    assert len(checksums) == 2


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("model.py", r"FILE.py:Class\(ARGUMENTS\)"),
        ("model.py:Net", "has nothing called 'Net'. It defines Network"),
        ("model.py:Network(1)", "cannot be made. TypeError"),
        ("model.py:Network(inputs)", "the values that training used"),
        ("model.py:Network(print(1))", "the values that training used"),
        ("model.py:Network()", r"a.pt does not fit Network. Missing key.*net.weight"),
    ],
)
def test_a_class_that_does_not_fit_is_refused(network, message, pole, tmp_path):
    defined(PLAIN, tmp_path)
    torch.save(mlp(4, 2).state_dict(), tmp_path / "a.pt")
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "a.pt", pole, network=network)


@pytest.mark.parametrize("reason", ["whole module", "TorchScript"])
def test_the_lines_in_a_refusal_load_the_network(reason, pole, tmp_path, monkeypatch):
    network, path = defined(PLAIN, tmp_path, "train.py"), tmp_path / "it's.pt"
    monkeypatch.setattr(sys.modules["__main__"], "Network", type(network), raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated.
        if reason == "TorchScript":
            torch.jit.trace(network, torch.tensor(SEEN)).save(path)
        else:
            torch.save(network, path)
        sys.modules["__main__"].Network = None
        with pytest.raises(InputError, match=reason) as refusal:
            load_agent(path, pole)
        sentence, lines = str(refusal.value).split("\n\n")
        (tmp_path / "my_agent.py").write_text(textwrap.dedent(lines))
        try:
            agent = load_agent(str(tmp_path / re.search(r"--agent (\S+)", sentence)[1]), pole)
        finally:
            sys.modules.pop("train", None)
    assert agent.policy(SEEN) == outputs(network)


class ActorCritic(nn.Module):
    def __init__(self, as_distribution):
        super().__init__()
        self.actor, self.critic, self.as_distribution = mlp(4, 2), mlp(4, 1), as_distribution

    def forward(self, seen):
        shares = self.actor(seen).softmax(dim=1)
        policy = torch.distributions.Categorical(shares) if self.as_distribution else shares
        return self.critic(seen), policy


@pytest.mark.parametrize("as_distribution", [False, True])
def test_a_module_may_give_a_value_beside_its_policy(as_distribution, pole):
    module = ActorCritic(as_distribution)
    assert load_agent(module, pole).policy(SEEN) == outputs(
        lambda x: module.actor(x).log_softmax(1)
    )
