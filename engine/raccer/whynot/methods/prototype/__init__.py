"""Counterfactuals guided by class prototypes (Guyomard et al. 2021). Imports torch."""

from raccer.whynot.methods.prototype.states import search

__all__ = ["search"]
