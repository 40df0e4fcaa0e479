"""The scenario schema, its loader and checks, and the bundled scenarios."""
