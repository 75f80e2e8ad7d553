"""Sprites, bundled models and demos."""

from pathlib import Path

MODELS = Path(__file__).with_name("models")
SPRITES = Path(__file__).with_name("sprites")
DEMOS = Path(__file__).with_name("demos")
