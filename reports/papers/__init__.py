"""The papers' figures and claims, as files and in a terminal."""
