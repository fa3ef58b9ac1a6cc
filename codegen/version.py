"""The generator's version, which appears in every generated file."""

VERSION = "0.1.0"
