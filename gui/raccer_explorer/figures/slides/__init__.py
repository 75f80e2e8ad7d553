"""Each view as a slide, for Present and for the pages of a demo."""
