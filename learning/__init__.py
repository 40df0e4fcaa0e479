"""Models, data and training. The only folder that imports torch."""
