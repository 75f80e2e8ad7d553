"""The RACCER paper's user study: packs, their questions, answers and analysis."""
