"""Ask a reinforcement-learning agent: why not that action?

Only the names in `__all__` are public.
"""

from raccer.agents import UnclearAgent, load_agent
from raccer.api.diagnosing import compare, diagnose
from raccer.api.evaluating import evaluate
from raccer.api.explaining import explain, score
from raccer.api.reviewing import play, review
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.settings import Settings
from raccer.core.world import Outcome, World
from raccer.documents.diagnoses import Comparison, Diagnosis
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.documents.reviews import Review
from raccer.documents.stored import as_html, as_text
from raccer.simulate.consequences import Consequence, consequences
from raccer.simulate.episodes import Episode
from raccer.text.diagnoses import plain_text
from raccer.text.explanations import explanation_html, short_text
from raccer.text.reports import notebook_html, review_html
from raccer.whynot.methods.own import At
from raccer.worlds import load_world

as_text.register(Explanation, short_text)
as_html.register(Explanation, explanation_html)
as_text.register(Diagnosis | Comparison, plain_text)
as_html.register(Review, review_html)
as_html.register(Diagnosis | Comparison, notebook_html)

__all__ = [
    "Agent",
    "At",
    "Comparison",
    "Consequence",
    "Diagnosis",
    "Episode",
    "Explanation",
    "InputError",
    "Outcome",
    "Result",
    "Review",
    "Settings",
    "UnclearAgent",
    "World",
    "compare",
    "consequences",
    "diagnose",
    "evaluate",
    "explain",
    "load_agent",
    "load_world",
    "play",
    "review",
    "score",
]
