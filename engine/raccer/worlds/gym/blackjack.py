"""Blackjack, with its hands shown as hands."""

from typing import Any

from raccer.core.world import Reading, State
from raccer.worlds.gym.general import GeneralWorld
from raccer.worlds.gym.layers import Env, wrappers
from raccer.worlds.gym.runs import Run
from raccer.worlds.gym.snapshots import Snapshot


class Blackjack(GeneralWorld):
    def _make_ready(self, env: Env) -> None:
        self._is_bare = not wrappers(env)
        natural = self._core.natural and not self._core.sab
        self.summary = (
            "Get nearer to 21 than the dealer, without going over.",
            f"A win earns 1{', or 1.5 with a natural' * natural}, and a loss costs 1.",
            "The dealer draws to 17. An ace counts 1 or 11.",
        )

    def _essence(self, run: Run, snapshot: Snapshot) -> bytes:
        """Hands with the same sum play alike, whatever their cards and suits."""
        if not self._is_bare:
            return snapshot.content
        natural = sorted(run.core.player) == [1, 10]
        return repr((natural, run.core.dealer)).encode()

    def readings(self, state: State) -> tuple[Reading, ...]:
        with self._visiting(state) as run:
            total, dealer, usable_ace = run.core._get_obs()
            cards = " + ".join(map(_card, run.core.player))
        texts = (f"{total} ({cards})", _card(dealer), "yes" if usable_ace else "no")
        assert self._task is not None
        names = self.observation_names if self._is_bare else self._task.observations
        return tuple(map(Reading, names, texts))

    def _clause(self, reading: Reading) -> str:
        clauses = {
            "hand": f"the hand were {reading.text}",
            "dealer shows": f"the dealer showed {reading.text}",
            "usable ace": f"it held {'a' if reading.text == 'yes' else 'no'} usable ace",
        }
        return clauses.get(reading.name) or super()._clause(reading)


def _card(value: Any) -> str:
    return "A" if value == 1 else str(value)
