"""What the attributes of a graph's nodes and links say, and which of them say nothing that is used."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..errors import quoted
from ..notes import Columns
from ..readers import Context, Quantity, Reader
from ..units import Kind
from .columns import LINK_LATENCY, LINK_LENGTH, LINK_OUTAGES, LINK_RATE, LINK_ROUND_TRIP, NODE_COLUMNS, put
from .geography import LATITUDE, LATITUDE_NAMES, LONGITUDE, LONGITUDE_NAMES, POSITION, Points
from .headers import DEGREES, Meaning, name_and_unit, resembled, unit_in
from .link_labels import speed_in_label

_RATE = Quantity(Kind.RATE, unlimited=True)
_TIME = Quantity(Kind.TIME)
_METRES = Quantity(Kind.DISTANCE, "any")
_LENGTH = Quantity(Kind.DISTANCE)
_PLAIN_NUMBER = re.compile(r"[-+]?[.\d]+(?:[eE][-+]?\d+)?|inf")
_PAIR = re.compile(r"[(\[]?\s*([-+.\deE]+)\s*[, ]\s*([-+.\deE]+)\s*[)\]]?")
_LABELS = ("linklabel", "link_label", "label")
_CONTEXT = Context()
# A value's digits do not decide what its attribute resembles, so thousands of links share a few answers.
_DIGITS = re.compile(r"\d+")
_resembled = lru_cache(maxsize=1024)(resembled)


@dataclass
class Reading:
    """One pass over a graph, which gathers the attributes that were `seen`, and the key that each was `used` for.

    `units` are the scenario's units for plain numbers, by their keys, and `units_used` those that had an effect.
    """

    units: Mapping[str, str | None]
    ignore: Collection[str]
    seen: dict[str, None] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)
    units_used: set[str] = field(default_factory=set)

    @property
    def columns(self) -> Columns:
        return Columns(self.used, [name for name in self.seen if name not in self.used])


class _Attribute(NamedTuple):
    """`written` is its name as the file has it, and `unit` the one that this name ends in."""

    written: str
    value: Any
    unit: str

    @property
    def is_plain(self) -> bool:
        return bool(_PLAIN_NUMBER.fullmatch(str(self.value).strip()))


class Attributes:
    """A node's or a link's attributes, whose names may end in their unit."""

    def __init__(self, data: Mapping[Any, Any], owner: str, reading: Reading) -> None:
        self.owner = owner
        self._reading = reading
        self._named: dict[str, list[_Attribute]] = {}
        self._taken: set[str] = set()
        for key, value in data.items():
            written = str(key)
            reading.seen[written] = None
            is_blank = value is None or (isinstance(value, str) and not value.strip())
            if not is_blank and written not in reading.ignore:
                name, unit = name_and_unit(written)
                self._named.setdefault(name, []).append(_Attribute(written, value, unit))

    def _find(self, names: Iterable[str], meaning: Meaning | None = None) -> _Attribute | None:
        """Return the first of these names that is there, unless its unit shows that it means something else."""
        for name in names:
            if name not in self._named:
                continue
            found = [each for each in self._named[name] if meaning is None or meaning.fits(each.unit)]
            if len(found) > 1:
                both = f"{quoted(found[0].written)} and {quoted(found[1].written)}"
                raise ValueError(f"{self.owner} has both {both}; list one in the graph's `ignore`")
            if found:
                return found[0]
        return None

    def _take(self, attribute: _Attribute, key: str) -> Any:
        """Return an attribute's value, and note that it gives this key."""
        self._taken.add(attribute.written)
        self._reading.used[attribute.written] = key
        return attribute.value

    def _quantity(self, attribute: _Attribute, key: str, reader: Reader, unit_key: str) -> float:
        """A number's unit is in its text, its name or an attribute beside it, or else in the scenario."""
        raw = self._take(attribute, key)
        default = self._reading.units[unit_key]
        if attribute.is_plain:
            unit = attribute.unit or self._unit_beside(attribute, key) or default
            if not unit:
                problem = f"{quoted(raw)} has no unit; add `{unit_key}` to the scenario's `graph`"
                raise ValueError(f"{self.owner}, {quoted(attribute.written)}: {problem}, or list it in `ignore`")
            raw = "unlimited" if str(raw).strip() == "inf" else f"{raw} {unit}"
        if default and unit_key not in self._reading.units_used:
            with suppress(ValueError):
                if reader.read(f"1 {unit_in(str(raw))}", _CONTEXT) == reader.read(f"1 {default}", _CONTEXT):
                    self._reading.units_used.add(unit_key)
        return self._read(attribute, reader, raw)

    def _unit_beside(self, attribute: _Attribute, key: str) -> str:
        name = name_and_unit(attribute.written)[0]
        beside = self._find(name + ending for ending in ("units", "unit", "_units", "_unit"))
        unit = str(self._take(beside, f"{key}'s unit")).strip() if beside else ""
        return f"{unit}bit/s" if unit in ("k", "K", "M", "G", "T") else unit  # as the Topology Zoo writes it

    def _read(self, attribute: _Attribute, reader: Reader, raw: Any) -> float:
        try:
            return float(reader.read(raw, _CONTEXT))
        except ValueError as error:
            raise ValueError(f"{self.owner}, {quoted(attribute.written)}: {error}") from None

    def _refuse_near_misses(self, *meanings: Meaning) -> None:
        """Refuse an unused attribute that seems meant to give one of these."""
        for attribute in chain.from_iterable(self._named.values()):
            if attribute.written in self._taken:
                continue
            value = attribute.value
            text = "0" if isinstance(value, list | tuple | dict | np.ndarray) else str(value).strip()
            meaning = _resembled(attribute.written, _DIGITS.sub("0", text), meanings)
            if meaning:
                problem = f"{quoted(attribute.written)} is not read, but looks like {quoted(meaning.key)}"
                remedy = meaning.instead or f"call it `{meaning.headers[0]}` if it is that"
                raise ValueError(f"{self.owner}: {problem}; {remedy}, or list it in the graph's `ignore`")


class Spot(NamedTuple):
    """A node's position. A `bare` one has no unit, and is taken to be in metres."""

    point: Points
    bare: bool


class NodeAttributes(Attributes):
    def settings(self) -> dict[str, Any]:
        """Return the node's keys, as a scenario would write them."""
        settings: dict[str, Any] = {}
        power = self._find(["power"])
        if power and isinstance(power.value, dict):
            settings["power"] = dict(self._take(power, "power"))
        missing = []
        for meaning in NODE_COLUMNS:
            attribute = self._find(meaning.headers, meaning)
            if attribute:
                value = self._take(attribute, meaning.key)
                put(settings, meaning.key, f"{value} {attribute.unit}" if attribute.unit else value)
            else:
                missing.append(meaning)
        self._refuse_near_misses(*missing)
        return settings

    def spot(self) -> Spot | None:
        """Return the node's position, if it has one."""
        latitude = self._find(LATITUDE_NAMES)
        longitude = self._find(LONGITUDE_NAMES)
        if latitude and longitude:
            return self._in_degrees(latitude, longitude)
        x, y = self._pair() or (self._find("x"), self._find("y"))
        if not (x and y):
            self._refuse_near_misses(POSITION)
            return None
        default = self._reading.units["position_unit"]
        if (x.unit or default) == DEGREES:
            self._reading.units_used.add("position_unit")
            return self._in_degrees(y, x)
        bare = not default and x.is_plain and not x.unit
        point = Points(np.array([self._coordinate_m(x), self._coordinate_m(y)]), in_degrees=False)
        return Spot(point, bare)

    def _coordinate_m(self, coordinate: _Attribute) -> float:
        if not (coordinate.unit or self._reading.units["position_unit"]):
            coordinate = coordinate._replace(unit="m")
        return self._quantity(coordinate, "position", _METRES, "position_unit")

    def _pair(self) -> tuple[_Attribute, _Attribute] | None:
        """Return x and y from one attribute that holds both."""
        position = self._find(("position", "pos"))
        if position is None:
            return None
        value = position.value
        written = _PAIR.fullmatch(value.strip()) if isinstance(value, str) else None
        if written:
            value = written.groups()
        if not (isinstance(value, list | tuple | np.ndarray) and len(value) == 2):
            return None
        return position._replace(value=value[0]), position._replace(value=value[1])

    def _in_degrees(self, latitude: _Attribute, longitude: _Attribute) -> Spot:
        pair = []
        for attribute, reader in ((latitude, LATITUDE), (longitude, LONGITUDE)):
            raw = self._take(attribute, "position")
            if attribute.unit not in ("", DEGREES):
                raise ValueError(f"{self.owner}: {quoted(attribute.written)} is not in degrees; convert it")
            if attribute.is_plain or isinstance(raw, Real):
                raw = float(raw)
            pair.append(self._read(attribute, reader, raw))
        return Spot(Points(np.array(pair), in_degrees=True), bare=False)


class LinkAttributes(Attributes):
    @property
    def label(self) -> str | None:
        label = self._find(_LABELS)
        return str(label.value).strip() if label else None

    def rate_bps(self, by_label: Mapping[str, float]) -> float | None:
        """`by_label` has the speeds that the scenario gives to labels, which come before the file's."""
        label = self._find(_LABELS)
        text = str(label.value).strip() if label else ""
        if label and text in by_label:
            self._take(label, "rate")
            return by_label[text]
        raw_speed = self._find(["linkspeedraw"])  # the Topology Zoo's, in bit/s
        if raw_speed:
            return self._quantity(raw_speed._replace(unit="bit/s"), "rate", _RATE, "rate_unit")
        rate = self._find(LINK_RATE.headers, LINK_RATE)
        if rate:
            return self._quantity(rate, "rate", _RATE, "rate_unit")
        # Under a plain `label`, `E1` may just be the first edge.
        if label and (labelled_bps := speed_in_label(text, knows_carriers=label.written.casefold() != "label")):
            return self._quantity(label._replace(value=_RATE.write(labelled_bps)), "rate", _RATE, "rate_unit")
        self._refuse_near_misses(LINK_RATE)
        return None

    def latency_s(self, is_round_trip: bool) -> float | None:
        """Return the latency one way."""
        meaning = LINK_ROUND_TRIP if is_round_trip else LINK_LATENCY
        latency = self._find(meaning.headers, meaning)
        if latency is None:
            self._refuse_near_misses(LINK_OUTAGES, LINK_LATENCY)
            return None
        latency_s = self._quantity(latency, "latency", _TIME, "latency_unit")
        self._refuse_near_misses(LINK_OUTAGES)
        return latency_s / 2 if is_round_trip else latency_s

    def length_m(self, ends_are_placed: bool) -> float | None:
        """A length with no unit gives way to the positions of the link's ends."""
        length = self._find(LINK_LENGTH.headers, LINK_LENGTH)
        if length is None:
            if not ends_are_placed:
                self._refuse_near_misses(LINK_LENGTH)
            return None
        if ends_are_placed and length.is_plain and not (length.unit or self._reading.units["length_unit"]):
            return None
        return self._quantity(length, "length", _LENGTH, "length_unit")
