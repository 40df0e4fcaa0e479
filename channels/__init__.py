"""Path loss, fading, radio rates and rate traces, in plain NumPy with no clock."""
