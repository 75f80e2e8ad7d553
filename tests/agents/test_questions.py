"""What a file leaves out is asked for, what it says is used, and nothing is guessed."""

import json
import pickle
import shlex

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import raccer
from raccer import load_agent, load_world
from raccer.agents import UnclearAgent, code_in_agent, read_agent
from raccer.agents.matching_worlds import fitting_worlds
from raccer.api.reopening import code_needed, reload
from raccer.core.mlp import ACTIVATIONS
from raccer.documents.questions import AgentName, WorldName

SEEN = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def pole():
    return load_world("CartPole-v1")


def network(activation="ReLU", seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(4, 8), getattr(nn, activation)(), nn.Linear(8, 2))


def scores(module, seen=SEEN):
    return pytest.approx(module(torch.tensor(seen)).detach().numpy(), abs=1e-5)


def readings(source, world, **arguments):
    with pytest.raises(UnclearAgent) as unclear:
        load_agent(source, world, **arguments)
    return unclear.value.readings


def quiet(model):
    model.set_logger(Logger(None, []))
    return model


@pytest.mark.parametrize(("seed", "activation"), list(enumerate(ACTIVATIONS)))
def test_every_activation_is_asked_about_and_its_reading_is_right(seed, activation, pole, tmp_path):
    module = network(activation, seed)
    torch.save(module.state_dict(), path := tmp_path / "a.pth")
    [own] = [reading for reading in readings(path, pole) if reading.label == activation]
    agent = load_agent(path, pole, **own.arguments)
    assert agent.policy(SEEN) == scores(module)
    # A document that did not record its reading still has the checksum.
    saved = AgentName(agent.name, agent.source, agent.checksum)
    assert reload(WorldName.of(pole), saved, None).agent.arguments == {"activation": activation}


LOW, HIGH = np.array([-1.2, -0.07], "f4").astype(float), np.array([0.6, 0.07], "f4").astype(float)
BINS = {
    "equal": lambda x, low, high, n: int((x - low) / (high - low) * n),
    "digitize": lambda x, low, high, n: np.digitize(x, np.linspace(low, high, n)),
    "digitize-padded": lambda x, low, high, n: np.digitize(x, np.linspace(low, high, n - 1)),
    "digitize-1": lambda x, low, high, n: np.digitize(x, np.linspace(low, high, n)) - 1,
    "round": lambda x, low, high, n: round((x - low) / (high - low) * (n - 1)),
}


def binned(form, seed):
    """A table, some observations, and the rows that its own lookup finds for them."""
    rng = np.random.default_rng(seed)
    table, cars = rng.normal(size=(*rng.integers(5, 20, 2), 3)), rng.uniform(LOW, HIGH, (99, 2))
    places = [tuple(map(BINS[form], car, LOW, HIGH, table.shape)) for car in cars]
    return table, cars, [table[place].tolist() for place in places]


@pytest.mark.parametrize(("seed", "form"), list(enumerate(BINS)))
def test_every_form_of_bins_is_asked_about_and_its_reading_is_right(seed, form, tmp_path):
    (table, cars, expected), car = binned(form, seed), load_world("MountainCar-v0")
    np.save(path := tmp_path / "car.npy", table)
    [own] = [reading for reading in readings(path, car) if reading.arguments == {"bins": form}]
    assert not own.needs
    for typed in ({}, own.fields):
        assert load_agent(path, car, bins=form, **typed).policy(cars).tolist() == expected
    checksum = load_agent(path, car, bins=form).checksum
    assert read_agent(path, car, {}, checksum=checksum).policy(cars).tolist() == expected


@pytest.mark.parametrize("form", ["digitize", "digitize-1"])
def test_as_many_edges_as_bins_are_asked_about(form, tmp_path):
    (table, cars, expected), car = binned(form, 0), load_world("MountainCar-v0")
    edges = list(map(np.linspace, LOW, HIGH, table.shape))
    (path := tmp_path / "q.pkl").write_bytes(pickle.dumps({"q": table, "edges": edges}))
    for source, given in ((path, {}), (table, {"bins": edges})):
        agents = [load_agent(source, car, **r.arguments) for r in readings(source, car, **given)]
        assert sorted(agent.policy(cars).tolist() == expected for agent in agents) == [False, True]


def test_the_command_exits_2_with_arguments_that_work(raccer_command, tmp_path):
    two = {"first": network().state_dict(), "second": network(seed=1).state_dict()}
    torch.save(two, tmp_path / "a.pt")
    command = ["episodes", "--world", "CartPole-v1", "--count", 1, "--agent", tmp_path / "a.pt"]
    code, _, message = raccer_command(*command)
    offered = [line.partition("  (")[0].strip() for line in message.splitlines()]
    assert code == 2 and {"--agent-arg key=second", "--agent-arg activation=ELU"} <= set(offered)
    usual = [line.partition("  (")[0] for line in message.splitlines() if "the usual one" in line]
    assert raccer_command(*command, *shlex.split(" ".join(usual)))[0] == 0


def test_a_question_travels_from_a_worker(pole, tmp_path):
    torch.save(network().state_dict(), tmp_path / "a.pt")
    with pytest.raises(raccer.UnclearAgent) as unclear:
        load_agent(tmp_path / "a.pt", pole)
    assert pickle.loads(pickle.dumps(unclear.value)).readings == unclear.value.readings


MEAN, DEVIATION = np.float32([0.1, -0.2, 0, 0.3]), np.float32([1, 0.5, 0.05, 2])


class RunningMeanStd:
    def __init__(self):
        self.mean, self.var, self.count = MEAN, DEVIATION**2, 99


@pytest.mark.parametrize(
    "statistics",
    [
        {"obs_rms": {"mean": torch.tensor(MEAN), "var": torch.tensor(DEVIATION**2), "count": 9}},
        {"normalizer": RunningMeanStd(), "ret_rms": {"mean": MEAN + 1, "var": DEVIATION}},
        {"state_mean": MEAN.tolist(), "state_std": DEVIATION.tolist()},
        {"obs_mean": MEAN[None], "obs_var": DEVIATION[None] ** 2, "clip": 2.0},
    ],
    ids=range(4),
)
def test_a_checkpoint_s_own_statistics_are_applied(statistics, pole, tmp_path):
    module, path = network(), tmp_path / "a.pt"
    torch.save({"weights": module.state_dict(), **statistics}, path)
    agent = load_agent(path, pole, activation="ReLU")
    expected = module(torch.tensor((SEEN - MEAN) / DEVIATION)).detach().numpy()
    assert agent.policy(SEEN) == pytest.approx(expected, abs=1e-3)
    bare = load_agent(path, pole, activation="ReLU", statistics="none")
    assert bare.policy(SEEN) == scores(module)
    assert read_agent(path, pole, {}, checksum=bare.checksum).policy(SEEN) == scores(module)


def test_a_checkpoint_s_own_clip_is_applied(pole, tmp_path):
    statistics = {"mean": MEAN, "std": DEVIATION, "clip": 5}
    torch.save({"weights": network().state_dict(), "obs_norm": statistics}, tmp_path / "a.pt")
    agent = load_agent(tmp_path / "a.pt", pole, activation="ReLU")
    assert agent.policy(SEEN) == scores(network(), np.clip((SEEN - MEAN) / DEVIATION, -5, 5))


def test_statistics_that_cannot_be_applied_are_not_passed_over(pole, tmp_path):
    torch.save({"weights": network().state_dict(), "obs_rms": {"m": MEAN}}, tmp_path / "a.pt")
    with pytest.raises(UnclearAgent, match="holds statistics of its observations"):
        load_agent(tmp_path / "a.pt", pole, activation="ReLU")


def test_statistics_of_the_same_shape_are_told_from_its_own(pole, tmp_path):
    for seed, name in enumerate(("own", "other")):
        envs = VecNormalize(make_vec_env("CartPole-v1", seed=seed))
        quiet(A2C("MlpPolicy", envs, seed=seed)).learn(10).save(tmp_path / name)
        if name == "own":
            envs.save(tmp_path / "vecnormalize.pkl")
    assert "were applied" in load_agent(tmp_path / "own.zip", pole).notes[0]
    asked = [reading.arguments["statistics"] for reading in readings(tmp_path / "other.zip", pole)]
    assert asked == ["vecnormalize.pkl", "none"]


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [
        (gymnasium.wrappers.NormalizeObservation, "NormalizeObservation"),
        (lambda env: gymnasium.wrappers.RescaleObservation(env, *np.float32([-1, 1])), "Rescale"),
    ],
)
def test_another_observation_space_is_refused(wrapper, name, tmp_path):
    model, car = PPO("MlpPolicy", wrapper(gymnasium.make("MountainCar-v0"))), "MountainCar-v0"
    model.save(tmp_path / "wrapped.zip")
    for source in (model, tmp_path / "wrapped.zip"):
        with pytest.raises(UnclearAgent, match=name) as refusal:
            load_agent(source, load_world(car))
    [reading] = refusal.value.readings
    assert not reading.usual and load_agent(source, load_world(car), **reading.arguments)


def test_two_last_observations_show_lost_statistics_and_only_those(pole, tmp_path):
    """Even where the normalised one lies inside the bounds, or the second starts an episode."""
    shown = {False: [], True: []}
    for normalised in shown:
        envs = make_vec_env("CartPole-v1", seed=0)
        model = quiet(DQN("MlpPolicy", VecNormalize(envs) if normalised else envs, seed=0))
        model.learning_starts = 10**6
        model.learn(300 * normalised)
        while len(shown[normalised]) < (3 if normalised else 12):
            model.learn(4, reset_num_timesteps=False)
            if model.observation_space.contains(model._last_obs[0]):
                model.save(tmp_path / "dqn.zip")
                try:
                    shown[normalised].append(load_agent(tmp_path / "dqn.zip", pole).notes)
                except UnclearAgent as unclear:
                    shown[normalised].append("show that it was normalised" in unclear.question)
    assert shown == {False: [()] * 12, True: [True] * 3}


class Pictured(gymnasium.Env):
    observation_space, action_space = spaces.Box(0, 255, (5, 4, 3), np.uint8), spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {"action_mask": np.int8([0, 1, 0])}

    def step(self, action):
        seen = self.np_random.integers(256, size=(5, 4, 3), dtype=np.uint8)
        return seen, float(action), True, False, {"action_mask": np.int8([0, 1, 0])}


@pytest.mark.parametrize("scaled", [True, False])
def test_a_bare_image_policy_does_not_lose_its_scaling(scaled, tmp_path):
    policy = PPO("MlpPolicy", Pictured(), policy_kwargs={"normalize_images": scaled}).policy
    torch.save(policy.state_dict(), path := tmp_path / "policy.pth")
    world, seen = load_world(Pictured()), np.array([Pictured().reset(n)[0] for n in range(9)])
    usual, other, _ = readings(path, world, activation="Tanh")
    agent = load_agent(path, world, activation="Tanh", **(usual if scaled else other).arguments)
    logits = policy.get_distribution(policy.obs_to_tensor(seen)[0]).distribution.logits.detach()
    assert torch.tensor(agent.policy(seen)).log_softmax(1) == pytest.approx(logits, abs=1e-5)


def test_a_mask_in_info_is_obeyed(tmp_path):
    model, world = MaskablePPO("MlpPolicy", Pictured()), load_world(Pictured())
    model.policy.action_net.bias.data = torch.tensor([9.0, 0, 9])
    model.save(tmp_path / "masked.zip")
    assert raccer.play(world, load_agent(tmp_path / "masked.zip", world), 0).actions == (1,)


ORDERED = "!!python/object/apply:collections.OrderedDict\n- "


def zoo_run(folder, env, arguments="null", settings="[]"):
    (folder / env).mkdir()
    (folder / env / "args.yml").write_text(f"{ORDERED}[[env, {env}], [env_kwargs, {arguments}]]")
    (folder / env / "config.yml").write_text(ORDERED + settings)
    return folder / f"{env}.zip"


def test_the_zoo_s_env_kwargs_are_offered(tmp_path):
    path = zoo_run(tmp_path, "FrozenLake-v1", "{is_slippery: false, map_name: 8x8}")
    A2C("MlpPolicy", "FrozenLake8x8-v1").save(path)
    best = fitting_worlds(path)[0]
    assert best[:2] == ("FrozenLake-v1", {"is_slippery": False, "map_name": "8x8"})
    assert load_agent(path, load_world(best.name, **best.arguments)).notes == ()
    [note] = load_agent(path, load_world(best.name, map_name="8x8")).notes
    assert "trained with is_slippery=false" in note


def test_the_zoo_s_env_wrapper_is_offered_and_its_lack_refused(pole, tmp_path):
    wrapper = "[{gymnasium.wrappers.TimeAwareObservation: {normalize_time: true}}]"
    path = zoo_run(tmp_path, "CartPole-v1", settings=f"[[env_wrapper, {wrapper}]]")
    env = gymnasium.wrappers.TimeAwareObservation(gymnasium.make(pole.name), normalize_time=True)
    A2C("MlpPolicy", env).save(path)
    best = fitting_worlds(path)[0]
    assert best[:2] == (pole.name, {"wrapper": "TimeAwareObservation(normalize_time=True)"})
    assert load_agent(path, load_world(best.name, **best.arguments)).notes == ()
    with pytest.raises(UnclearAgent, match=r'--world-arg "wrapper=TimeAwareObservation\('):
        load_agent(path, pole)


LAUGHS = "a0: &a0 ha\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize("text", ["env:\n\tCartPole-v1", LAUGHS], ids=["damaged", "endless"])
def test_a_record_that_cannot_be_read_is_named(text, pole, tmp_path):
    torch.save(nn.Linear(4, 2).state_dict(), tmp_path / "a.pt")
    (tmp_path / "args.yml").write_text(text)
    assert "args.yml beside a.pt cannot be read" in load_agent(tmp_path / "a.pt", pole).notes[-1]


@pytest.fixture
def marked(tmp_path, monkeypatch):
    """Whether the module `marking`, which defines a network, has been run."""
    code = f"open({str(tmp_path / 'mark')!r}, 'w').close()\nfrom torch.nn import Linear\n"
    (tmp_path / "marking.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    return (tmp_path / "mark").exists


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        ("null", "[[env_wrapper, marking.Linear]]"),
        ("{wrapper: 'marking:Linear'}", "[]"),
        ("!!python/object/apply:marking.Linear [1, 1]", "[[a, !!python/module:marking '']]"),
    ],
    ids=range(3),
)
def test_no_record_beside_an_agent_runs_code(arguments, settings, marked, tmp_path):
    path = zoo_run(tmp_path, "CartPole-v1", arguments, settings).with_suffix(".pt")
    torch.save(nn.Linear(4, 2).state_dict(), path)
    for fit in fitting_worlds(path)[:2]:
        load_agent(path, load_world(fit.name, **fit.arguments), differences="ignore")
    assert not marked()


def test_a_highway_config_that_names_code_is_not_offered(tmp_path):
    config = {"lanes_count": 2, "other_vehicles_type": "marking.Linear"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    torch.save(nn.Linear(25, 5).state_dict(), tmp_path / "a.pt")
    best = fitting_worlds(tmp_path / "a.pt")[0]
    assert best[:2] == ("highway-fast-v0", {}) and "names code" in best.reason


def test_a_document_runs_a_network_s_class_only_with_consent(pole, marked, tmp_path):
    torch.save(nn.Linear(4, 2).state_dict(), path := tmp_path / "a.pt")
    arguments = {"network": "marking.py:Linear(4, 2)"}
    world, saved = WorldName.of(pole), AgentName("a", str(path), "0", arguments)
    assert code_needed(world, saved) == code_in_agent(str(path), arguments) == [*arguments.values()]
    assert "would run its code" in reload(world, saved, tmp_path).warning and not marked()
    agent = load_agent(path, pole, **arguments)
    assert reload(world, AgentName.of(agent), tmp_path, trusted=True).agent and marked()
