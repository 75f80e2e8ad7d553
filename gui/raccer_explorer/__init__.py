"""The desktop application, and its figures. Only the names in `__all__` are public."""

from raccer_explorer.exporting import export_figure

__all__ = ["export_figure"]
