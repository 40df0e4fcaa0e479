"""Many runs of one scenario: sweeps over its keys, and searches along one of them."""
