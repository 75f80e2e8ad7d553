"""Starts the explorer from a checkout."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:0] = [str(Path(__file__).parent / folder) for folder in ("engine", "gui", "assets")]
    from raccer_explorer.__main__ import main

    main()
