"""The Stackelberg game of split federated learning: an owner's reward and cut, and the clients' data."""
