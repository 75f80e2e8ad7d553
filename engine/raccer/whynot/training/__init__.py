"""Training of agents and of the models that methods need. These modules import torch."""
