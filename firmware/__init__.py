"""The handwritten C that surrounds a generated controller."""
