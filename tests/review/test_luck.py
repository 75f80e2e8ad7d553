"""Other luck makes fresh all that the agent had not seen, and nothing else is claimed."""

import os
from functools import cache
from itertools import islice

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import raccer
from raccer.core.jobs import finish
from raccer.reviews.reviewer import reviewing
from raccer.text import reviews as words

STEPS = 3
SEEDS = range(int(os.environ.get("RACCER_RANDOM_WORLDS", 2)))


class Oracle(raccer.World):
    """A hidden coin biases what is seen, and whether the last action wins.

    The agent sees all that was played and shown so far, as the digits of one number.
    """

    name, action_names, time_limit = "oracle", ("A", "B"), STEPS
    endings = {"goal": True, "failed": False}  # noqa: RUF012

    def __init__(self, seed, listed):
        rng, self.lists_outcomes = np.random.default_rng(seed), listed
        self.heads = rng.uniform(0.3, 0.7)
        self.lit = rng.uniform(0.2, 0.8, (STEPS, 2, 2))
        self.lit[-1] = rng.permuted([[0.05, 0.95], [0.9, 0.1]], axis=0)

    def start(self, rng):
        return (int(rng.random() < self.heads), 0, 1)

    def checked(self, numbers):
        return tuple(map(int, numbers))

    def observe(self, states):
        return np.array([[state[2]] for state in states])

    def outcomes(self, state, action):
        coin, step, seen = state
        last, lit = step == STEPS - 1, self.lit[step, coin, action]
        return [
            raccer.Outcome((coin, step + 1, 4 * seen + 2 * action + on), float(last * on), last, p)
            for on, p in ((1, lit), (0, 1 - lit))
        ]

    def step(self, state, action, rng):
        on, off = self.outcomes(state, action)
        return on if rng.random() < on.probability else off

    def ending(self, outcome):
        return "goal" if outcome.reward else "failed"

    def belief(self, seen):
        """The chance of each coin, by Bayes' rule, and the step."""
        digits = np.base_repr(seen, 4)[1:]
        weights = np.array([1 - self.heads, self.heads])
        for step, (action, on) in enumerate(divmod(int(digit), 2) for digit in digits):
            weights *= self.lit[step, :, action] if on else 1 - self.lit[step, :, action]
        return weights / weights.sum(), len(digits)

    def chance(self, seen, play):
        """Of the goal, given what was seen, if `play(step, seen)` chooses."""
        belief, step = self.belief(seen)
        action = play(step, seen)
        lit = belief @ self.lit[step, :, action]
        if step == STEPS - 1:
            return lit
        later = [self.chance(4 * seen + 2 * action + on, play) for on in (0, 1)]
        return (1 - lit) * later[0] + lit * later[1]


def best_play(world):
    @cache
    def best(step, seen):
        def worth(first):
            return world.chance(seen, lambda t, s: first if s == seen else best(t, s))

        return max((0, 1), key=worth)

    return best


def failed_reviews(world, play, count):
    def policy(rows):
        seen = [int(row[0]) for row in rows]
        ended = [len(np.base_repr(each, 4)) > STEPS for each in seen]
        chosen = [0 if e else play(world.belief(s)[1], s) for s, e in zip(seen, ended, strict=True)]
        return np.eye(2)[chosen]

    agent = raccer.Agent("player", "", "", cache_rows(policy))
    episodes = (raccer.play(world, agent, seed) for seed in range(60))
    for episode in [each for each in episodes if each.ending == "failed"][:count]:
        yield episode, finish(reviewing(world, agent, episode, scope="surest"))


def cache_rows(policy):
    one = cache(lambda seen: policy([[seen]])[0])
    return lambda rows: np.array([one(int(row[0])) for row in rows])


@pytest.mark.parametrize("listed", [False, True])
def test_the_best_play_for_what_was_seen_is_never_a_mistake(listed):
    verdicts = []
    for seed in SEEDS:
        world = Oracle(seed, listed)
        for _, review in failed_reviews(world, best_play(world), 2):
            verdicts += [rescue.verdict for rescue in review.rescues]
            assert review.costs is None
    assert len(verdicts) >= len(SEEDS) and set(verdicts) == {"luck"}


def test_chances_and_verdicts_agree_with_bayes_rule():
    verdicts = []
    for seed in SEEDS:
        world = Oracle(seed, listed=seed % 2 == 1)

        def worst(step, seen, world=world):
            return 1 - best_play(world)(step, seen)

        for episode, review in failed_reviews(world, worst, 2):
            for rescue in review.rescues:
                held = {t: c.action for c in rescue.changes for t in range(c.step, c.end)}
                seen = episode.states[rescue.changes[0].step][2]
                without = world.chance(seen, worst)
                chance = world.chance(seen, lambda t, s, held=held: held.get(t, worst(t, s)))
                margin = 2 / rescue.runs**0.5  # Four standard errors.
                assert rescue.chance == pytest.approx(chance, abs=margin)
                assert rescue.chance_without == pytest.approx(without, abs=margin)
                assert rescue.other_luck == "all"
                if abs(chance - without - 0.1) > 0.1:
                    assert rescue.verdict == ("mistake" if chance - without > 0.1 else "luck")
                    verdicts.append(rescue.verdict)
    assert "mistake" in verdicts


class Shells(gymnasium.Env):
    """The pea is put under a shell at the reset."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pea = int(self.np_random.integers(2))
        return 0, {}

    def step(self, action):
        return 0, float(action == self.pea), True, False, {"is_success": action == self.pea}


OUTSIDE = {}


class ShellsInAModule(Shells):
    """The pea is placed in the step, by a generator that the environment does not hold."""

    def reset(self, *, seed=None, options=None):
        OUTSIDE["rng"] = np.random.default_rng(seed)
        return 0, {}

    def step(self, action):
        self.pea = int(OUTSIDE["rng"].integers(2))
        return super().step(action)


class Dial(Shells):
    """It shows a number that no other seed does, and nothing is drawn after that."""

    observation_space = Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), *super().step(action)[1:]


class Gusts(Dial):
    """As that, but the right shell wins only nine times in ten."""

    def step(self, action):
        return super().step(action if self.np_random.random() < 0.9 else 1 - self.pea)


def first_failure(env, **arguments):
    world = raccer.load_world(env, **arguments)
    agent = raccer.load_agent(lambda seen: np.tile([1.0, 0.0], (len(seen), 1)), world)
    episodes = (raccer.play(world, agent, seed) for seed in range(20))
    return world, agent, next(each for each in episodes if each.ending == "failed")


@pytest.mark.parametrize("kind", [Shells, ShellsInAModule])
def test_a_hidden_coin_is_luck(kind):
    world, agent, episode = first_failure(kind())
    review = raccer.review(world, agent, episode)
    rescue = review.rescues[0]
    assert (rescue.chance, rescue.chance_without) == pytest.approx((0.5, 0.5), abs=0.08)
    assert (rescue.verdict, rescue.other_luck) == ("luck", "all") and rescue.runs > 100
    assert words.answer(review).startswith("Only luck would have saved it.")
    for each in raccer.consequences(world, agent, episode.states[0]):
        assert each.expected_return == pytest.approx(0.5, abs=0.12) and each.runs == 200


def test_without_other_luck_there_is_no_chance_and_no_verdict():
    world, agent, episode = first_failure(Dial())
    review = raccer.review(world, agent, episode)
    rescue = review.rescues[0]
    assert (rescue.chance, rescue.verdict, rescue.other_luck, review.curve) == (
        None,
        None,
        "none",
        (),
    )
    assert "this episode alone" in words.answer(review) and "exact" not in words.review_text(review)
    assert [each.runs for each in raccer.consequences(world, agent, episode.states[0])] == [1, 1]


def test_only_a_declaration_makes_a_chance_exact():
    review = raccer.review(*first_failure(Dial(), deterministic=True))
    rescue = review.rescues[0]
    assert (rescue.chance, rescue.chance_without, rescue.runs) == (1, 0, 0)


def test_with_earlier_draws_kept_a_mistake_is_only_called_avoidable():
    review = raccer.review(*first_failure(Gusts()))
    rescue = review.rescues[0]
    assert (rescue.verdict, rescue.other_luck) == ("mistake", "later")
    assert rescue.chance == pytest.approx(0.9, abs=0.05)
    assert words.answer(review).endswith("The failure was avoidable.")


CARDS = {**dict.fromkeys(range(1, 10), 1 / 13), 10: 4 / 13}


@cache
def dealer_ends(total, has_ace):
    """The chance of each final sum, with 0 for going over."""
    best = total + 10 * (has_ace and total <= 11)
    if best >= 17:
        return {best * (best <= 21): 1.0}
    ends = {}
    for card, chance in CARDS.items():
        for end, share in dealer_ends(total + card, has_ace or card == 1).items():
            ends[end] = ends.get(end, 0.0) + chance * share
    return ends


def sticks(total, shown, ace):
    if ace:
        return total >= (19 if shown in (1, 9, 10) else 18)
    return total >= (17 if shown == 1 or shown >= 7 else 13 if shown <= 3 else 12)


def not_losing(total, shown, ace, hits=None):
    """In Blackjack, if it hits or sticks as told, and then plays by the book."""
    if not (not sticks(total, shown, ace) if hits is None else hits):
        return sum(p for end, p in dealer_ends(shown, shown == 1).items() if end <= total)
    chance = 0.0
    for card, share in CARDS.items():
        hard = total - 10 * ace + card
        soft = (ace or card == 1) and hard <= 11
        chance += share * (hard <= 21 and not_losing(hard + 10 * soft, shown, soft))
    return chance


def blackjack():
    def by_the_book(hands):
        return np.eye(2)[[int(not sticks(*hand)) for hand in np.asarray(hands).tolist()]]

    world = raccer.load_world("Blackjack-v1")
    return world, raccer.load_agent(by_the_book, world)


def test_blackjack_redraws_the_dealers_hidden_card():
    world, agent = blackjack()
    episodes = [raccer.play(world, agent, seed) for seed in range(16)]
    checked = 0
    for episode in (each for each in episodes if each.ending == "lost"):
        for rescue in finish(reviewing(world, agent, episode, scope="surest")).rescues:
            assert rescue.verdict == "luck"
            if (change := rescue.changes[0]).steps == len(rescue.changes) == 1:
                hand = world.observe([episode.states[change.step]])[0].tolist()
                true = not_losing(*hand, hits=bool(change.action)), not_losing(*hand)
                measured = rescue.chance, rescue.chance_without
                assert measured == pytest.approx(true, abs=2 / rescue.runs**0.5)
                checked += 1
    assert checked >= 2


def test_sticking_on_18_against_10_returns_the_same_whatever_the_hidden_card():
    world, agent = blackjack()
    ends = dealer_ends(10, False)
    true = sum(share * np.sign(18 - end) for end, share in ends.items())
    seeds = (s for s in range(999) if world.rollout(s).observation.tolist() == [18, 10, 0])
    for seed in islice(seeds, 2):
        state = raccer.play(world, agent, seed).states[0]
        stick = raccer.consequences(world, agent, state, raccer.Settings(simulations=400))[0]
        assert stick.expected_return == pytest.approx(true, abs=0.15)
