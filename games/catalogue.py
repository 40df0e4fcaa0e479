"""The games that come with fedtempo. Importing one registers it."""

from .base import GAMES
from .coalition.game import CoalitionGame
from .split.game import SplitGame

__all__ = ["GAMES", "CoalitionGame", "SplitGame"]
