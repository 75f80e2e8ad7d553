"""The desktop application, and its figures. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raccer_explorer.exporting import export_figure

__all__ = ["export_figure"]


def __getattr__(name: str) -> object:
    """Imports late, so that `__main__` can tune the collector before the libraries load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from raccer_explorer.exporting import export_figure

    return export_figure
