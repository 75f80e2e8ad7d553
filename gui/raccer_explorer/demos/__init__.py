"""Demos: a lecture's pages, to build, present and export."""
