"""Jinja templates of the generated project."""
