"""What a run's results offer, whether they were just made or read from a folder."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...scenarios.schema.metrics import kind_of as kind_of  # for reports, which read results only
from ..analysis.run_tables import RunTables
from .verdicts import Verdict

if TYPE_CHECKING:
    from ..analysis.explanation import Explanation

# The metrics of results that do not name theirs, as those of fedtempo 0.1.0.
OF_CLASSIFICATION = {"accuracy": "higher", "test_loss": "lower"}
STEPPED = "A program stepped this run. Its scenario lacks the steps' choices, so run alone it may give other results."


class Recorded(RunTables):
    """A run's tables, and what is concluded from them."""

    @cached_property
    @abstractmethod
    def verdicts(self) -> tuple[Verdict, ...]:
        """One for each bound in `expect`."""

    @property
    @abstractmethod
    def test_metrics(self) -> Mapping[str, str]:
        """What a test of the model gives, and whether `higher` or `lower` is better."""

    @cached_property
    @abstractmethod
    def files(self) -> list[dict[str, Any]]:
        """The files that the scenario read, with their columns that were used and ignored, and their copies' names."""

    @property
    def leading_metric(self) -> str:
        """The first of `test_metrics`, such as `accuracy`."""
        return next(iter(self.test_metrics))

    @cached_property
    def explanation(self) -> "Explanation":
        """Where the run's time and energy went."""
        from ..analysis.explanation import explanation_of  # pandas is slow to import

        return explanation_of(self)

    def __repr__(self) -> str:
        names = [
            name for name in ("name", "seed", "duration_s", "energy_j", self.leading_metric) if name in self.summary
        ]
        shown = ", ".join(f"{name}={self.summary[name]!r}" for name in names)
        return f"{type(self).__name__}({shown})"
