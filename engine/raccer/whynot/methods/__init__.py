"""The ways to find a counterfactual. None knows another, or a concrete world."""
