"""Presentations of results."""
