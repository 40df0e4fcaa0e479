"""The two-level game of hierarchical federated learning: coalitions, bandwidth and prices."""
