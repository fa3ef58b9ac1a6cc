"""Users' own regression suites. docs/regression.md describes the files."""
