"""Verified active-noise-control firmware from a description of the rig."""
