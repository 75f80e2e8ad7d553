"""An explanation as figures and slides."""
