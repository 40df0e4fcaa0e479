"""Protocols, as SimPy processes."""
