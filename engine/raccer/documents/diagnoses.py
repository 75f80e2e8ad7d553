"""A diagnosis and a comparison as versioned JSON, with all that it takes to plot them again."""

from typing import Literal, Self, get_args

from msgspec import Struct, field

from raccer.agents.rules import Condition
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.stored import Stored, as_text

DIAGNOSIS, COMPARISON = "raccer-diagnosis", "raccer-comparison"

Kind = Literal["rule", "start", "sampling", "stuck", "input"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Side(Struct, frozen=True, kw_only=True):
    """How one of two agents did."""

    name: str
    endings: dict[str, int]
    failures: int
    mean_return: float
    returns: tuple[float, ...]
    """For each seed."""


class Paired(Struct, frozen=True, kw_only=True):
    """Two agents on the same seeds. `Comparison` describes the fields."""

    verdict: Literal["better", "worse", "same"]
    decided_by: Literal["failures", "returns"] | None
    fixed: tuple[int, ...]
    broken: tuple[int, ...]
    return_change: float
    return_interval: tuple[float, float] | None
    agents: tuple[Side, Side]
    seeds: tuple[int, ...]

    def check(self) -> None:
        if not self.seeds or any(len(side.returns) != len(self.seeds) for side in self.agents):
            raise InputError("each agent needs a return for each seed")


class Trail(Struct, frozen=True, array_like=True):
    """Some steps of one episode."""

    seed: int
    failed: bool
    steps: tuple[int, ...]
    values: tuple[tuple[float | None, ...], ...]
    """For each input of its `Trails`, the value at each step, or None if it is not finite."""


class Trails(Struct, frozen=True):
    """What a plot shows: the same few inputs in some episodes, the most telling input first."""

    inputs: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    episodes: tuple[Trail, ...] = ()

    def check(self) -> None:
        for each in self.episodes:
            if not each.steps or list(map(len, each.values)) != [len(each.steps)] * len(self.names):
                raise InputError("a trail needs a value of each input at each step")
        if len(self.names) != len(self.inputs):
            raise InputError("each input of a trail needs a name")


class Finding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the failures share. Every figure is from the test seeds.

    Attributes:
        kind: "rule", "start", "sampling", "stuck" or "input". The last two are only leads.
        text: The finding, in a sentence.
        evidence: Its figures, in another.
        episodes: How many episodes it rests on. For a start, those that begin so.
        failures: How many failures it accounts for.
        seeds: The seeds of those failures.
        p_value: Of its test, if it has one.
        conditions: Of a rule or a start, each with an input's `index` and `name`, `op` and `value`.
        rule: The text that `load_agent` takes as `rule`.
        plays: A rule's choice, in words.
        action: That choice. In other kinds of action space, `offset`, or `part` and `value`.
        fixed: How many failures a rule, or the other way to play, turns into good episodes.
        broken: How many good episodes it turns into failures.
        paired: The agent as it is, beside the agent with the rule or the other way to play.
    """

    kind: Kind
    text: str
    evidence: str
    episodes: int
    failures: int
    seeds: tuple[int, ...]
    p_value: float | None = None
    conditions: tuple[Condition, ...] = ()
    rule: str | None = None
    plays: str | None = None
    action: int | None = None
    offset: tuple[float, ...] | None = None
    part: int | None = None
    value: int | None = None
    fixed: int | None = None
    broken: int | None = None
    paired: Paired | None = None
    trails: Trails | None = None

    def __repr__(self) -> str:
        return f"{self.text} {self.evidence}"


class Played(Struct, frozen=True, array_like=True):
    seed: int
    steps: int
    total: float = field(name="return")
    ending: str
    failed: bool


class Comparison(Stored, Paired, frozen=True, kw_only=True):
    """Two agents on the same seeds, as `raccer.compare` gives it.

    Attributes:
        verdict: "better", "worse" or "same", of the new agent.
        decided_by: "failures" if the sign test decided, "returns" if the signed-rank test did.
        fixed: The seeds on which only the old agent fails.
        broken: The seeds on which only the new one does.
        return_change: The new agent's mean return, less the old one's.
        return_interval: Its 95% limits, or None for one seed.
        agents: The old and the new, each with `name`, `endings`, `mean_return` and `returns`.
        seeds: Those that both played.
        worst_return: Where no ending is good, an episode fails if it returns no more than this.
    """

    FORMAT, VERSION, AGENTS = COMPARISON, 1, ("agent", "against")

    world: WorldName
    agent: AgentName
    against: AgentName
    """The old one and the new one."""
    endings: dict[str, bool | None]
    """The world's: True if an ending is good, False if bad, None if neither."""
    worst_return: float | None = None

    def checked(self) -> Self:
        self.check()
        return self

    def __repr__(self) -> str:
        return as_text(self)


class Diagnosis(Stored, Struct, frozen=True, kw_only=True):
    """What an agent's failures share, as `raccer.diagnose` gives it.

    Attributes:
        findings: Those that passed their test, by kind and then by the failures that they explain.
        nothing_for: The kinds of finding that were looked for in vain.
        dropped: A sentence on each rule that helped, but made one way of failing more frequent.
        unfinished: The kinds that it did not get to, because it was stopped.
        seeds: Those that suggested the hypotheses.
        test_seeds: Those that tested them.
        played: The test seeds' episodes or, if it was stopped before their end, the first seeds'.
        worst_return: Where no ending is good, an episode fails if it returns no more than this.
    """

    FORMAT, VERSION = DIAGNOSIS, 1

    world: WorldName
    agent: AgentName
    findings: tuple[Finding, ...] = ()
    nothing_for: tuple[Kind, ...] = ()
    dropped: tuple[str, ...] = ()
    unfinished: tuple[Kind, ...] = ()
    endings: dict[str, bool | None]
    """The world's: True if an ending is good, False if bad, None if neither."""
    worst_return: float | None = None
    seeds: tuple[int, ...]
    test_seeds: tuple[int, ...]
    played: tuple[Played, ...] = ()
    trails: Trails = Trails()
    """The last steps of some episodes."""

    @property
    def failures(self) -> int:
        return sum(each.failed for each in self.played)

    @property
    def is_tested(self) -> bool:
        """Whether `played` holds the test seeds' episodes."""
        return bool(self.played) and self.played[0].seed in self.test_seeds

    def check_fit(self, world: World) -> None:
        inputs, choices = set(enumerate(world.inputs.names)), range(len(world.choices.names))
        for each in self.findings:
            if (each.action or 0) not in choices or any(
                (c.index, c.name) not in inputs for c in each.conditions
            ):
                raise InputError(f"Its findings do not fit {world.name}.")

    def checked(self) -> Self:
        if not self.seeds or len(self.seeds) != len(self.test_seeds):
            raise InputError("it needs as many test seeds as seeds")
        self.trails.check()
        for finding in self.findings:
            if finding.kind in ("rule", "sampling") and finding.paired is None:
                raise InputError(f"a finding of the kind {finding.kind} needs `paired`")
            if finding.paired is not None:
                finding.paired.check()
            (finding.trails or Trails()).check()
        return self

    def __repr__(self) -> str:
        return as_text(self)
