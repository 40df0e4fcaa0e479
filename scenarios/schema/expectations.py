"""The `expect` section: bounds that a run should keep."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import GetJsonSchemaHandler

from ...core.errors import Mistake, quoted
from ...core.params import Params, run_checks, setting
from ...core.readers import Context, JsonSchema, Name, Number, Reader, Word
from ...core.units import Kind, Measure, approximately, parse, pattern, spell
from .error_metrics import ERRORS
from .metrics import METRICS, kind_of

Scope = Literal["run", "round", "device"]


class _Bound(Reader):
    """A quantity or a plain number. `true` and `false` stand for 1 and 0."""

    def read(self, raw: Any, context: Context) -> Measure | float:
        if isinstance(raw, str):
            try:
                return parse(raw, *Kind)
            except ValueError:
                raise ValueError(f"{quoted(raw)} is no bound; give a number, or a quantity such as `20 s`") from None
        return Number("any").read(int(raw) if isinstance(raw, bool) else raw, context)

    def write(self, value: Measure | float) -> str | float:
        return spell(*value) if isinstance(value, Measure) else value

    def schema(self, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {"type": ["string", "number", "boolean"], "pattern": pattern(*Kind), "examples": ["20 s", "0.9"]}


Bound = Annotated[Any, _Bound()]


class Expectation(Params):
    """A bound on a number of the summary, of each round or of each device. A breach gives exit status 1."""

    metric: Name = setting(about="A name from `summary.json`, or a column of `rounds.csv` or `devices.csv`.")
    at_most: Bound | None = setting(None, about="A quantity, or a number in the unit that the metric's name ends in.")
    at_least: Bound | None = setting(None, about="The lower bound, written in the same way.")
    per: Annotated[Scope, Word("run", "round", "device")] | None = setting(
        None, about="What the bound holds for. Default: the first of these that has the metric."
    )
    group: Name | None = setting(None, about="Bound each device of this group only.")
    quantile: Annotated[float, Number(most=1)] | None = setting(
        None, about="Bound this quantile of the rounds or devices, in place of every one."
    )

    @property
    def scope(self) -> Scope:
        """What the bound holds for: `per`, or else the first scope that suits the other keys and has the metric."""
        scopes: list[Scope]
        if self.group:
            scopes = ["device"]
        elif self.quantile is not None:
            scopes = ["round", "device"]
        else:
            scopes = ["run", "round", "device"]
        return self.per or next((scope for scope in scopes if self.metric in METRICS[scope] + ERRORS[scope]), scopes[0])

    @property
    def is_on_error(self) -> bool:
        """Whether the bound is on an error against a measured log."""
        return self.metric in ERRORS["run"]

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that is allowed, in SI units."""
        return _number(self.at_least, -math.inf), _number(self.at_most, math.inf)

    @property
    def fewest(self) -> int:
        """The rounds or devices that it takes for one to lie beyond the quantile."""
        tail = min(self.quantile, 1 - self.quantile) if self.quantile is not None else 0
        return math.ceil(1 / tail * (1 - 1e-9)) if tail else 1

    def worded(self, value: float, digits: int = 6) -> str:
        """Write a value of the metric for people, with its unit."""
        kind = kind_of(self.metric)
        return approximately(value, kind, digits) if kind else f"{value:.{digits}g}"

    def __str__(self) -> str:
        members = f"{self.scope} of {self.group}" if self.group else self.scope
        subject = self.metric if self.scope == "run" else f"{self.metric} of each {members}"
        if self.quantile is not None:
            subject = f"the {self.quantile:g} quantile of {self.metric} per {members}"
        sides = zip(("at least", "at most"), self.limits, strict=True)
        bounds = [f"{side} {self.worded(limit, 12)}" for side, limit in sides if math.isfinite(limit)]
        return f"{subject} is {' and '.join(bounds)}"

    def conflicts(self) -> Iterable[Mistake]:
        return run_checks(self._check_bounds, self._check_units, self._check_scope)

    def _check_bounds(self) -> Iterable[Mistake]:
        if self.at_most is None and self.at_least is None:
            yield Mistake(("at_most",), "missing; add it, or `at_least`")
        elif self.limits[0] > self.limits[1]:
            yield Mistake(("at_least",), "is above `at_most`, so nothing can meet both; swap them")

    def _check_units(self) -> Iterable[Mistake]:
        kind = kind_of(self.metric)
        for key, bound in (("at_most", self.at_most), ("at_least", self.at_least)):
            if isinstance(bound, Measure) and bound.kind is not kind and self._is_built_in():
                needs = f"{kind.noun}, such as `{kind.example}`" if kind else "a plain number"
                yield Mistake((key,), f"is {bound.kind.noun}; {quoted(self.metric)} needs {needs}")

    def _is_built_in(self) -> bool:
        return self.is_on_error or any(self.metric in names for names in METRICS.values())

    def _check_scope(self) -> Iterable[Mistake]:
        if self.group and self.scope != "device":
            yield Mistake(("group",), "is for bounds on devices; remove it, or set `per: device`")
        if self.quantile is not None and self.scope == "run":
            yield Mistake(("quantile",), "a run has one value; remove this, or set `per` to `round` or `device`")


def _number(bound: Measure | float | None, default: float) -> float:
    if bound is None:
        return default
    return float(bound.value if isinstance(bound, Measure) else bound)
