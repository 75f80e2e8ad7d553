"""Counterfactuals for handwritten digits. torch is imported at the first search."""

from raccer.digits.api import explain_digit
from raccer.digits.results import DigitResult

__all__ = ["DigitResult", "explain_digit"]
