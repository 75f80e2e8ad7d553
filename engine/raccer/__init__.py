"""Ask a reinforcement-learning agent: why not that action?

Only the names in `__all__` are public.
"""

from raccer.agents import load_agent
from raccer.api.evaluating import evaluate
from raccer.api.explaining import explain
from raccer.files.documents import Explanation
from raccer.types.agent import Agent
from raccer.types.errors import InputError
from raccer.types.results import Result
from raccer.types.settings import Settings
from raccer.types.world import Outcome, World
from raccer.worlds import load_world

__all__ = [
    "Agent",
    "Explanation",
    "InputError",
    "Outcome",
    "Result",
    "Settings",
    "World",
    "evaluate",
    "explain",
    "load_agent",
    "load_world",
]
