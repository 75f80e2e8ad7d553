"""What a world claims about its luck, its time and its endings."""

import random

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import raccer
from raccer import InputError, load_world
from raccer.simulate.look_alikes import may_hide_draws, sees_all
from raccer.worlds.gym.luck import position


def ended(rollout, action):
    while not rollout.ending:
        rollout.step(action)
    return rollout


def test_only_a_declaration_makes_a_world_deterministic(ladders):
    class Sure(ladders.Greasy):
        def slips(self):
            return self.np_random.random() < 0

    class Taking(ladders.Ladder):
        def __init__(self, deterministic=False):
            super().__init__()
            self.climb = lambda action: 1 + deterministic

    assert not load_world(ladders.Ladder()).deterministic
    assert load_world(ladders.Ladder(), deterministic=True).deterministic
    assert load_world(Sure(), deterministic=True).deterministic
    with pytest.raises(InputError, match="go differently under other luck"):
        load_world(ladders.Greasy(), deterministic=True)
    gymnasium.register("Taking-v0", Taking)
    world = load_world("Taking-v0", deterministic=True)
    assert not world.deterministic and world.observe([(0, 1)]).tolist() == [2]


def _torch_draw(limit):
    import torch

    return int(torch.randint(limit, ()))


RARE_DRAWS = {
    "own": lambda env, limit: int(env.np_random.integers(limit)),
    "random": lambda env, limit: random.randrange(limit),
    "numpy": lambda env, limit: np.random.randint(limit),  # noqa: NPY002
    "torch": lambda env, limit: _torch_draw(limit),
}


@pytest.mark.parametrize("base", ["Ladder", "Locked"])
@pytest.mark.parametrize("source", RARE_DRAWS)
def test_a_draw_that_loading_never_met_is_seeded_and_reported(ladders, base, source):
    class Rare(getattr(ladders, base)):
        def reset(self, *, seed=None, options=None):
            self.is_wet, self.gust = seed == 987_654, 0
            return super().reset(seed=seed)

        def step(self, action):
            rung, _, *rest = super().step(action)
            return (
                rung,
                RARE_DRAWS[source](self, 10**6) * 1.0 if self.is_wet and rung == 2 else 0,
                *rest,
            )

    _torch_draw(1)
    world = load_world(Rare())
    assert not ended(world.rollout(0).fork(1), 1).drew
    wet = world.rollout(987_654)
    wet.step(1)
    assert not wet.drew and (wet.key is not None) == (base == "Ladder")
    own, others = ended(wet.fork(), 1), [ended(wet.fork(luck), 1) for luck in range(5)]
    assert own.drew and own.key is None and not own.fork(1).drew and not world.deterministic
    assert len({own.total, *(other.total for other in others)}) == 6
    again = load_world(Rare())
    assert ended(again.rollout(987_654), 1).total == own.total
    assert ended(again.rollout(987_654).fork(3), 1).total == others[3].total


def test_a_generator_s_position_changes_with_every_kind_of_draw():
    import torch

    bits = (np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64)
    draws = [
        *((np.random.Generator(kind(0)), lambda rng: rng.integers(2)) for kind in bits),
        (np.random.RandomState(0), lambda rng: rng.normal()),
        (random.Random(0), lambda rng: rng.gauss()),
        (torch.Generator(), lambda rng: torch.rand(1, generator=rng)),
    ]
    for source, draw in draws:
        seen = {position(source), position(source)}
        for _ in range(4):
            draw(source)
            seen.add(position(source))
        assert len(seen) == 5


def test_a_step_moves_the_generator_only_if_the_environment_drew(ladders):
    for kind, draws in ((ladders.Ladder, False), (ladders.Greasy, True)):
        world, rng = load_world(kind()), np.random.default_rng(0)
        for _ in range(2):
            before = rng.bit_generator.state
            world.step((0,), 1, rng)
            assert (rng.bit_generator.state != before) == draws


def test_forks_that_meet_again_have_one_key(ladders):
    first, second, third = (
        (load := load_world(ladders.Ladder())).rollout(0),
        *map(load.rollout, (0, 0)),
    )
    for rollout, actions in ((first, (1, 0)), (second, (0, 0)), (third, (1, 1))):
        for action in actions:
            rollout.step(action)
    assert first.key == second.key != third.key


def test_an_own_world_says_whether_it_drew_and_what_it_hides():
    class Coin(raccer.World):
        name, action_names = "coin", ("KEEP", "TOSS")
        start = checked = lambda self, given: (0,)

        def step(self, state, action, rng):
            return raccer.Outcome((int(rng.integers(2)),) if action else state, 0.0, False)

    class Covered(Coin):
        def observe(self, states):
            return np.zeros((len(states), 1))

    rollout = Coin().rollout(0)
    assert [rollout.step(action) or rollout.drew for action in (0, 1, 0)] == [False, True, True]
    assert not rollout.fork(1).drew
    assert sees_all(Coin()) and may_hide_draws(Covered())


@pytest.mark.parametrize("wrapper", [None, "ClipReward(min_reward=0, max_reward=1)"])
def test_blackjack_s_hidden_card_is_dealt_again_under_other_luck(wrapper):
    world, env = load_world("Blackjack-v1", wrapper=wrapper), gymnasium.make("Blackjack-v1")
    seed = next(
        s
        for s in range(9_999)
        if env.reset(seed=s)[0] == (18, 10, 0) and env.unwrapped.dealer[1] == 7
    )
    start, rng = world.rollout(seed), np.random.default_rng(0)
    assert ended(start.fork(), 0).ending == "won" and world.traits.hidden_draws == "none"
    forked = [ended(start.fork(luck), 0).ending for luck in range(400)]
    stepped = [world.ending(world.step((seed,), 0, rng)) for _ in range(400)]
    # The dealer shows 10, and ends on 19, 20 or 21 with the chance 0.565, and on 18 with 0.111.
    for endings in (forked, stepped):
        assert endings.count("lost") / 400 == pytest.approx(0.565, abs=0.07)
        assert endings.count("drew") / 400 == pytest.approx(0.111, abs=0.05)


def test_a_fickle_passenger_decides_again_under_other_luck():
    world = load_world("Taxi-v4", fickle_passenger=True, fickle_probability=0.5)
    start = world.rollout(0, world.read_state("0 0 4 1"))
    forks = [start.fork(luck) for luck in range(200)]
    for fork in forks:
        fork.step(world.read_action("south"))
    assert 75 < sum(world.features(fork.state)[3] != 1 for fork in forks) < 125


def test_minigrid_s_ending_does_not_depend_on_a_wrapped_reward():
    world = load_world("MiniGrid-LavaGapS5-v0", wrapper="ActionBonus")
    rollouts = [ended(world.rollout(seed), world.read_action("forward")) for seed in range(6)]
    assert {rollout.ending for rollout in rollouts if rollout.steps == 1} == {"failed"}


def test_a_wrapper_sees_the_time_limit_inside_it(ladders):
    class Fined(gymnasium.Wrapper):
        def step(self, action):
            seen, reward, terminated, truncated, info = self.env.step(action)
            return seen, reward - 10 * truncated, terminated, truncated, info

    world = load_world(Fined(TimeLimit(ladders.Ladder(), 8)))
    (rollout := world.rollout(0)).step(0)
    rollout = ended(rollout.fork(), 0)
    assert (rollout.steps, rollout.total, rollout.ending, world.time_limit) == (
        8,
        -10,
        "time limit",
        8,
    )
    assert not world.step(rollout.state, 1, np.random.default_rng(0)).ended
    assert world.identity((0, 0, 0, 0)) == world.identity((0, 0))


def test_no_time_limit_is_invented(ladders):
    world = load_world(ladders.Ladder())
    rollout = ended(world.rollout(0), 0)
    assert (world.time_limit, rollout.steps, rollout.ending) == (None, 10_000, "cut off")
    assert world.possible_endings["cut off"] is None
    assert load_world("CliffWalking-v1").possible_endings["cut off"] is False
    assert load_world(gymnasium.make("CartPole-v1").unwrapped).possible_endings["cut off"] is True


@pytest.mark.parametrize(
    ("key", "at_the_roof", "otherwise"),
    [
        ("is_success", ("goal", True), ("failed", False)),
        ("success", ("goal", True), ("failed", False)),
        ("crashed", ("crashed", False), ("time limit", True)),
    ],
)
def test_endings_from_info(ladders, key, at_the_roof, otherwise):
    class Reporting(ladders.Ladder):
        def step(self, action):
            rung, reward, done, cut, _ = super().step(action)
            return rung, reward, done, cut, {key: done}

    world = load_world(TimeLimit(Reporting(), 8))
    for action, expected in ((1, at_the_roof), (0, otherwise)):
        ending = ended(world.rollout(0), action).ending
        assert (ending, world.endings[ending]) == expected


def test_a_reward_that_is_no_number_does_not_stop_loading(ladders):
    world = load_world(gymnasium.wrappers.TransformReward(ladders.Ladder(), lambda _: np.nan))
    assert np.isnan(world.rollout(0).step(1))
