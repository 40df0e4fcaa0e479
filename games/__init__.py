"""Equilibria and allocations: arrays in, a frozen decision out."""
