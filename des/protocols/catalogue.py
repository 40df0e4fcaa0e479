"""The protocols that come with fedtempo. Importing one registers it."""

from . import fedavg, hierarchical, split
from .base import PROTOCOLS

__all__ = ["PROTOCOLS", "fedavg", "hierarchical", "split"]
