"""From a spec and its files to a built project."""
