import numpy as np
import pytest

import raccer
from flawed import LeverRidge, Ridge, SmoothRidge, greedy, limp, own_loop, pair, steady, stiff


def test_the_first_rule_that_holds_overrides_the_agent():
    world, agent = pair(Ridge, steady, rule=" 1 < −0.05 , 0>-0.3 : 0;1<0.1:1; ")

    def by_hand(seen):
        if seen[1] < -0.05 and seen[0] > -0.3:
            return 0
        return 1 if seen[1] < 0.1 else greedy(steady)(seen)

    totals = [raccer.play(world, agent, seed).total for seed in range(20)]
    assert totals == [total for *_, total in own_loop(Ridge, by_hand, range(20))]
    again = raccer.load_agent(steady, world, **agent.arguments)
    assert again.arguments == agent.arguments
    assert raccer.play(world, again, 3).actions == raccer.play(world, agent, 3).actions


def test_a_push_is_added_and_clipped_and_a_part_is_set():
    world, agent = pair(SmoothRidge, limp, rule="1<-0.04: 1+0.5; 0>-9: 0-3")
    for seed in range(8):
        episode = raccer.play(world, agent, seed)
        own = limp(episode.inputs[:-1])
        expected = own + ([0, 0.5] if episode.inputs[0, 1] < -0.04 else [-1, 0])
        assert np.allclose(episode.actions, expected, atol=1e-6)
    world, agent = pair(LeverRidge, stiff, rule="0>-9: 0=1")
    episode = raccer.play(world, agent, 0)
    levers = stiff(episode.inputs[:-1])[:, 2:].argmax(axis=1)
    assert episode.actions == tuple((1, lever) for lever in levers)


def test_a_sampled_agent_obeys_always_and_draws_as_before_elsewhere():
    def undecided(seen):
        return np.tile([0.3, 0.0], (len(seen), 1))

    world, plain = pair(Ridge, undecided, play="sampled", scores="logits")
    ruled = raccer.load_agent(plain, world, rule="2>0: 1")
    for seed in range(12):
        episode, own = raccer.play(world, ruled, seed), raccer.play(world, plain, seed).actions
        for seen, action, drawn in zip(episode.inputs, episode.actions, own, strict=False):
            assert action == (1 if seen[2] > 0 else drawn)


def test_an_agent_goes_on_remembering_under_a_rule():
    def alternating(seen, memory):
        count = np.zeros(len(seen)) if memory is None else memory
        return np.eye(2)[count.astype(int) % 2], count + 1

    world, agent = pair(Ridge, alternating, rule="0=0: 1")
    assert raccer.play(world, agent, 1).actions[:3] == (1, 1, 0)


def test_an_agent_that_sees_states_takes_a_rule_and_another_checksum():
    world = raccer.load_world("FrozenLake-v1", is_slippery=False)
    plain, first = raccer.load_agent("optimal", world), world.inputs.names[0]
    ruled = raccer.load_agent("optimal", world, rule=f"{first.upper()}>-1: up")
    assert set(raccer.play(world, ruled, 0).actions) == {3}
    assert ruled.checksum != plain.checksum


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("0<1", "is no rule"),
        (": 1", "is no rule"),
        ("0<=1: 1", "is no rule"),
        ("0<1,: ", "is no rule"),
        (";", "empty"),
        (7, "is no rule"),
        ("speed<1: 1", "no input 'speed'"),
        ("0<1: 5", "no action '5'"),
        ("0<nan: 1", "not a finite number"),
        ("0<2*3: 1", "not a finite number"),
        ("0<0,5: 1", "is no rule"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(rule, cause):
    with pytest.raises(raccer.InputError, match=cause):
        pair(Ridge, steady, rule=rule)
