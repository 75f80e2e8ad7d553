"""Continuous, multi-discrete, sampled and recurrent agents, against the library's own loop."""

import io
import pickle
import warnings

import cloudpickle
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import ARS, TQC, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn

from raccer import InputError, load_agent, load_world, play
from raccer.agents import UnclearAgent
from raccer.agents.matching_worlds import fitting_worlds
from raccer.simulate.branches import Simulator

BOX = spaces.Box(np.float32([-2, 0]), np.float32([1, 3]))
SEEN = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)


class Drift(gymnasium.Env):
    """What it shows next depends on every bit of the action."""

    def __init__(self, action_space=BOX, observation_space=None):
        self.action_space = action_space
        self.observation_space = observation_space or spaces.Box(-np.inf, np.inf, (3,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.see(0), {}

    def see(self, action):
        space = self.observation_space
        space.seed(int(self.np_random.integers(999)))
        if isinstance(space, spaces.Box) and space.dtype == np.float32:
            return np.float32(space.sample() + np.sin(1e4 * np.sum(action, dtype=float)))
        return space.sample()

    def step(self, action):
        self.steps += 1
        return self.see(action), 0.0, self.steps == 6, False, {}


def varied(model):
    torch.manual_seed(0)
    for name, parameter in model.policy.named_parameters():
        scale = 1.5 / parameter[0].numel() ** 0.5 if parameter.ndim > 1 else 0.01
        parameter.data = torch.randn_like(parameter) * scale - ("log_std" in name) * 0.5
    model.set_logger(Logger(None, []))
    return model


def library_s_actions(predict, env, seed, normalise=None):
    (seen, _), memory, over, actions = env.reset(seed=seed), None, False, []
    while not over:
        action, memory = predict(normalise(seen) if normalise else seen, memory, deterministic=True)
        seen, _, ended, cut, _ = env.step(action)
        over = ended or cut
        actions.append(action.tolist())
    return actions


def our_actions(world, agent, seed):
    return np.array(play(world, agent, seed).actions).tolist()


def assert_same_episodes(model, env, folder, normalise=None):
    """The live model, its zip, and that as a worker gets it."""
    model.save(folder / "agent.zip")
    world = load_world(env)
    agents = [load_agent(source, world) for source in (model, folder / "agent.zip")]
    agents.append(pickle.loads(cloudpickle.dumps(agents[1])))
    played = set()
    for seed in range(2):
        expected = library_s_actions(model.predict, env, seed, normalise)
        assert [our_actions(world, agent, seed) for agent in agents] == [expected] * 3
        played |= set(map(str, expected))
    assert len(played) > 1


def made(algorithm, env, policy="MlpPolicy", sde=False, **layers):
    options = {"use_sde": True} if sde else {}
    options |= {"buffer_size": 9} if algorithm in (SAC, TQC, TD3, DDPG, DQN) else {}
    layers = layers if policy == "LinearPolicy" else {"net_arch": [8, 8], **layers}
    return varied(algorithm(policy, env, policy_kwargs=layers, **options))


MODELS = {
    **{kind.__name__: (kind, {}) for kind in (PPO, A2C, TRPO, ARS, SAC, TQC, TD3, DDPG)},
    **{f"{kind.__name__} gSDE": (kind, {"sde": True}) for kind in (PPO, A2C, TRPO, SAC, TQC)},
    "PPO squashed": (PPO, {"sde": True, "squash_output": True, "use_expln": True}),
    "SAC tightly clipped": (SAC, {"sde": True, "clip_mean": 0.1, "activation_fn": nn.GELU}),
    "ARS linear": (ARS, {"policy": "LinearPolicy"}),
    "ARS unsquashed": (ARS, {"squash_output": False}),
    "LSTM": (RecurrentPPO, {"policy": "MlpLstmPolicy", "lstm_hidden_size": 5, "n_lstm_layers": 2}),
}


@pytest.mark.parametrize("name", MODELS)
def test_continuous_actions_are_the_library_s_to_the_last_bit(name, tmp_path):
    algorithm, options = MODELS[name]
    assert_same_episodes(made(algorithm, Drift(), **options), Drift(), tmp_path)


def test_so_are_those_of_one_number_under_vecnormalize(tmp_path):
    env = Drift(spaces.Box(-2, 2, (1,)))
    envs = VecNormalize(DummyVecEnv([lambda: env]))
    model = made(A2C, envs, net_arch=[64]).learn(10)
    envs.save(tmp_path / "vecnormalize.pkl")
    assert_same_episodes(model, env, tmp_path, envs.normalize_obs)


@pytest.mark.parametrize("name", ["PPO", "LSTM"])
@pytest.mark.parametrize(
    "space", [spaces.Discrete(9), spaces.MultiDiscrete([3, 2, 4]), spaces.MultiBinary(3)], ids=str
)
def test_numbered_actions(name, space, tmp_path):
    algorithm, options = MODELS[name]
    assert_same_episodes(made(algorithm, Drift(space), **options), Drift(space), tmp_path)


def test_a_dqn_s_near_ties_go_as_in_the_library(tmp_path):
    model = made(DQN, env := Drift(spaces.Discrete(9)), net_arch=[64])
    last = model.q_net.q_net[-1]
    last.weight.data = last.weight.data[:1] + 1e-8 * torch.randn(9, 64)
    last.bias.data[:] = 1
    assert_same_episodes(model, env, tmp_path)


def test_masks_apply_to_each_part(tmp_path):
    class Masked(Drift):
        def action_masks(self):
            return np.arange(5) % 3 != self.steps % 3

    env = Masked(spaces.MultiDiscrete([3, 2]))
    made(MaskablePPO, env).save(tmp_path / "agent.zip")
    world = load_world(env)
    for step, action in enumerate(
        play(world, load_agent(tmp_path / "agent.zip", world), 0).actions
    ):
        assert step % 3 not in action


IMAGE = spaces.Box(0, 255, (36, 36, 3), np.uint8)
SMALL = {"features_extractor_kwargs": {"features_dim": 16}}


@pytest.mark.parametrize(
    ("algorithm", "actions", "observations", "options"),
    [
        (PPO, BOX, IMAGE, {"policy": "CnnPolicy", "share_features_extractor": False, **SMALL}),
        (DQN, spaces.Discrete(9), IMAGE, {"policy": "CnnPolicy", "net_arch": [], **SMALL}),
        (SAC, BOX, spaces.Dict(a=IMAGE, b=spaces.Discrete(3)), {"policy": "MultiInputPolicy"}),
    ],
    ids=["PPO", "DQN", "Dict"],
)
def test_convolutions(algorithm, actions, observations, options, tmp_path):
    env = Drift(actions, observations)
    assert_same_episodes(made(algorithm, env, **options), env, tmp_path)


def test_a_cnn_plays_atari_as_in_the_library_s_own_wrappers(tmp_path):
    gymnasium.register_envs(pytest.importorskip("ale_py"))
    envs = VecFrameStack(make_atari_env(game := "PongNoFrameskip-v4"), 4)
    model = made(A2C, envs, "CnnPolicy", net_arch=[], **SMALL)
    envs.seed(0)
    seen = envs.reset()
    # With the logits nearly level in the first frame, the actions hang on what moves.
    logits = model.policy.get_distribution(model.policy.obs_to_tensor(seen)[0]).distribution.logits
    model.policy.action_net.bias.data -= logits[0].detach() + 1e-4 * torch.arange(6)
    model.save(path := tmp_path / f"{game}.zip")
    best = fitting_worlds(path)[0]
    assert best[:2] == (game, {"wrapper": "atari"})
    world = load_world(best.name, **best.arguments)
    branch, played = Simulator(world, load_agent(path, world)).start(0), set()
    for _ in range(40):
        action, _ = model.predict(seen, deterministic=True)
        assert branch.step().action == action[0]
        seen, played = envs.step(action)[0], played | {action[0]}
    assert len(played) > 1


@pytest.mark.parametrize("name", ["PPO", "SAC", "PPO squashed", "TQC gSDE"])
def test_sampled_actions_have_the_library_s_distribution(name, tmp_path):
    algorithm, options = MODELS[name]
    model, world = made(algorithm, Drift(), **options), load_world(Drift())
    model.save(tmp_path / "agent.zip")
    model.predict(SEEN)
    normal = getattr(model.policy, "actor", model.policy).action_dist.distribution
    noise = np.random.default_rng(1).normal(size=(len(SEEN), 2))
    drawn = (normal.mean + normal.stddev * torch.tensor(noise)).numpy()
    expected = np.clip(drawn, BOX.low, BOX.high)
    if model.policy.squash_output:
        expected = model.policy.unscale_action(np.tanh(drawn))
    for source in (model, tmp_path / "agent.zip"):
        greedy, sampled = (load_agent(source, world, play=way) for way in ("greedy", "sampled"))
        assert sampled.policy(SEEN, noise=noise) == pytest.approx(expected, abs=1e-4)
        assert our_actions(world, sampled, 0) == our_actions(world, sampled, 0)
        assert our_actions(world, sampled, 0) != our_actions(world, greedy, 0)
        assert greedy.can_sample and greedy.checksum != sampled.checksum


def test_sampled_play_follows_a_function_s_probabilities():
    world = load_world(Drift(spaces.MultiDiscrete([2, 3])))
    shares = [0.8, 0.2, 0.5, 0.0, 0.5]
    agent = load_agent(lambda seen: np.tile(shares, (len(seen), 1)), world, play="sampled")
    actions = np.concatenate([our_actions(world, agent, seed) for seed in range(40)])
    counts = np.concatenate([np.bincount(part) for part in actions.T])
    assert counts / len(actions) == pytest.approx(shares, abs=0.09)


def test_an_agent_with_no_distribution_cannot_sample():
    with pytest.raises(InputError, match="no distribution to draw from"):
        load_agent(made(TD3, Drift()), load_world(Drift()), play="sampled")


def counting(observations, memory):
    count = np.zeros((len(observations), 1)) if memory is None else memory[0]
    count += 1  # In place, which must not reach another branch's memory.
    return np.hstack([-count / 4, count / 4]), (count, observations)


def test_a_function_remembers_and_a_file_needs_no_name_for_it(tmp_path):
    world, expected = load_world(Drift()), [[-n / 4, n / 4] for n in range(1, 7)]
    agent = load_agent(counting, world)
    assert our_actions(world, agent, 0) == expected
    third = play(world, agent, 0).states[2]
    assert [agent.action(world, third) for _ in range(2)] == [tuple(expected[2])] * 2
    (tmp_path / "a.py").write_text("def echo(seen, memory):\n    return seen[:, :2], seen\n")
    assert load_agent(tmp_path / "a.py", world).remembers


def test_a_module_remembers_in_tensors():
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell = nn.GRUCell(3, 2)

        def forward(self, seen, memory):
            return (hidden := self.cell(seen, memory)), hidden

    module, world = Recurrent(), load_world(Drift())

    def predict(seen, memory, deterministic):
        action, memory = module(torch.tensor(seen[None]), memory)
        return action[0].detach().numpy(), memory

    assert our_actions(world, load_agent(module, world), 0) == library_s_actions(
        predict, Drift(), 0
    )


def growing(seen, memory):
    return seen[:, :2], seen if memory is None else np.hstack([memory, seen])


@pytest.mark.parametrize(
    ("space", "function", "message"),
    [
        (BOX, lambda seen: seen[:, :2] + [0, np.inf], "not finite: its dimension 1 is inf"),
        (BOX, lambda seen: seen, r"shape \(17, 3\), not \(17, 2\).*an action of 2 numbers"),
        (BOX, lambda seen, memory: seen[:, :2], "must return a pair"),
        (BOX, lambda seen, memory: (seen[:, :2], seen.T), r"memory of shape \(3, 17\)"),
        (BOX, lambda seen, memory: (seen[:, :2], {}), r"memory of shape \(\)"),
        (BOX, growing, r"memory of shape \(17, 3\), and gave back one of shape \(17, 6\)"),
        (BOX, np.ones((3, 2)), "needs a world with a few numbered actions"),
        (spaces.MultiDiscrete([3, 2]), lambda seen: seen[:, :2], "side by side, 5 in all"),
        (spaces.MultiBinary(2), lambda s: [[0, 1, -np.inf, -np.inf]] * len(s), "not finite"),
    ],
    ids=range(9),
)
def test_what_is_wrong_with_a_function_is_named(space, function, message):
    with pytest.raises(InputError, match=message):
        load_agent(function, load_world(Drift(space)))


def test_other_actions_than_a_model_s_are_refused():
    model = made(PPO, Drift())
    with pytest.raises(InputError, match=r"continuous actions of 2 numbers, and .* has 2 actions"):
        load_agent(model, load_world(Drift(spaces.Discrete(2))))
    with pytest.raises(UnclearAgent, match="RescaleAction"):
        load_agent(model, load_world(Drift(spaces.Box(-1, 1, (2,)))))


@pytest.mark.parametrize(
    ("algorithm", "usual"),
    [
        (PPO, {"activation": "Tanh", "output": "clip"}),
        (SAC, {"activation": "ReLU", "output": "tanh"}),
        (TD3, {"activation": "ReLU", "output": "tanh"}),
    ],
)
def test_a_state_dict_is_asked_about_and_then_plays_as_its_model(algorithm, usual, tmp_path):
    model, world = made(algorithm, Drift()), load_world(Drift())
    torch.save(model.policy.state_dict(), path := tmp_path / "policy.pth")
    with pytest.raises(UnclearAgent) as unclear:
        load_agent(path, world)
    assert [r.arguments for r in unclear.value.readings if r.usual] == [usual]
    agent = load_agent(path, world, **usual)
    assert our_actions(world, agent, 0) == library_s_actions(model.predict, Drift(), 0)
    assert agent.can_sample == (algorithm is PPO)


def test_a_state_dict_with_a_logit_for_each_binary_part(tmp_path):
    env = Drift(spaces.MultiBinary(3))
    model, world = made(PPO, env), load_world(env)
    torch.save(model.policy.state_dict(), tmp_path / "policy.pth")
    agent = load_agent(tmp_path / "policy.pth", world, activation="Tanh")
    assert our_actions(world, agent, 0) == library_s_actions(model.predict, env, 0)


@pytest.mark.parametrize(
    ("last", "space", "usual"),
    [(nn.Identity, BOX, "clip"), (nn.Tanh, BOX, "rescale"), (nn.Tanh, spaces.Box(-1, 1, (2,)), "")],
    ids=["bare", "squashed", "within the bounds"],
)
def test_onnx_is_asked_about_unless_it_keeps_the_bounds(last, space, usual, tmp_path):
    torch.manual_seed(0)
    network, world = nn.Sequential(nn.Linear(3, 2), last()), load_world(Drift(space))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (torch.zeros(1, 3),), path := tmp_path / "a.onnx", dynamo=False)
    outputs, arguments = network(torch.tensor(SEEN)).detach().numpy(), {}
    if usual:
        with pytest.raises(UnclearAgent) as unclear:
            load_agent(path, world)
        assert (arguments := unclear.value.readings[0].arguments) == {"output": usual}
    expected = np.clip(outputs, space.low, space.high)
    if usual == "rescale":
        expected = space.low + (outputs + 1) / 2 * (space.high - space.low)
    assert load_agent(path, world, **arguments).policy(SEEN) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "file", "name"),
    [
        (A2C, "private/Drift-v0.zip", "a2c/Drift-v0"),
        (DDPG, "Drift-v0_1/Drift-v0.zip", "ddpg/Drift-v0"),
        (TD3, "Drift-v0_2/Drift-v0.zip", "td3/Drift-v0_2"),
        (TRPO, "Drift-v0_1/best_model.zip", "trpo/Drift-v0_1/best_model"),
        (PPO, "private/ppo-Drift-v0.zip", "ppo-Drift-v0"),
        (TQC, "private/mine.zip", "mine"),
    ],
)
def test_a_zoo_s_agents_have_names_of_their_own(algorithm, file, name, tmp_path):
    (tmp_path / file).parent.mkdir()
    made(algorithm, Drift()).save(tmp_path / file)
    assert load_agent(tmp_path / file, load_world(Drift())).name == name


ZOO = {
    "a2c-LunarLanderContinuous-v2": (A2C, "LunarLanderContinuous-v3"),
    "ppo-BipedalWalker-v3": (PPO, "BipedalWalker-v3"),
    "trpo-Walker2d-v3": (TRPO, "Walker2d-v4"),
    "tqc-Hopper-v3": (TQC, "Hopper-v4"),
    "sac-Pendulum-v1": (SAC, "Pendulum-v1"),
}


@pytest.mark.filterwarnings("ignore")  # The zips and MuJoCo's -v4 are old.
@pytest.mark.parametrize("folder", ZOO)
def test_the_zoo_s_episodes_are_those_of_a_plain_loop(folder, shared, seeds=(0,), steps=150):
    (algorithm, name), [path] = ZOO[folder], (shared / "zoo" / folder).glob("*.zip")
    assert fitting_worlds(path)[0].name == name
    data, tensors, _ = load_from_zip_file(path, custom_objects=dict.fromkeys(FROM_GYM))
    layers = {k: v for k, v in data["policy_kwargs"].items() if k not in ("device", "use_sde")}
    options = {"buffer_size": 1} if algorithm in (SAC, TQC) else {}
    model = algorithm("MlpPolicy", name, policy_kwargs=layers, use_sde=data["use_sde"], **options)
    model.policy.load_state_dict(tensors["policy"], strict=False)
    normalise = None
    if (file := path.with_name("vecnormalize.pkl")).exists():
        normalise = WithoutGym(io.BytesIO(file.read_bytes())).load().normalize_obs
    world = load_world(name, max_episode_steps=steps)
    agent = load_agent(path, world)
    for seed in seeds:
        env = gymnasium.make(name, max_episode_steps=steps)
        assert our_actions(world, agent, seed) == library_s_actions(
            model.predict, env, seed, normalise
        )


FROM_GYM = ("observation_space", "action_space", "lr_schedule", "learning_rate", "clip_range")


class Ignored:
    def __init__(self, *arguments): ...

    def __setstate__(self, state): ...


class WithoutGym(pickle.Unpickler):
    def find_class(self, module, name):
        is_old = module.startswith(("gym.", "numpy.random"))
        return Ignored if is_old else super().find_class(module, name)
