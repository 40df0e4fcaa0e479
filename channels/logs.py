"""Tables with rows over time for several devices, such as positions or hours online."""

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.params import Params, setting
from ..core.readers import NAME, Name, Quantity, Seconds
from ..core.tables import Column, Table
from ..core.units import Kind

_OWNERS = ("device", "user", "vehicle", "node", "client", "car", "taxi", "phone", "ue", "sensor")
_DEVICE_HEADERS = (*_OWNERS, "id", *(f"{owner}_id" for owner in _OWNERS))
_LATEST_START_S = 1e8


class Logged(Params):
    """The keys of a table over time."""

    time_unit: Name | None = setting(None, about="The times' unit, where the file gives none.")
    time_zero_s: Seconds | None = setting(None, about="The logged time at which the run starts. Default: 0.")


def times_s(column: Column, unit: str | None, zero_s: float | None) -> Floats:
    logged_s = column.floats(Quantity(Kind.TIME), unit)
    if zero_s is None and logged_s.min() > _LATEST_START_S:
        remedy = f"say when the run starts, as in `time_zero: {logged_s.min():.0f} s`"
        raise ValueError(f"{column.table.file} has times that look like dates; {remedy}")
    return logged_s - (zero_s or 0.0)


def device_numbers(table: Table, columns_read: int) -> Ints:
    """Number the rows' devices from 0: in rising order if all labels are numbers, else in order of appearance."""
    column = table.find(*_DEVICE_HEADERS)
    if column is None and sum(map(bool, table.headers)) > columns_read:
        remedy = "name the column that tells them apart `device`, or remove the other columns if there is only one"
        raise ValueError(f"{table.file} does not say which device each row is of; {remedy}")
    labels = column.values(NAME) if column else ("",) * len(table.rows)
    distinct = list(dict.fromkeys(labels))
    if all(label.isascii() and label.isdigit() for label in distinct):
        distinct.sort(key=int)
    number_of = {label: number for number, label in enumerate(distinct)}
    return np.array([number_of[label] for label in labels], np.int64)


class Log:
    """Times in rising order for each device, which can be searched for many devices at once."""

    def __init__(self, devices: Ints, times_s: Floats) -> None:
        self.order = np.lexsort((times_s, devices))
        self.times_s = times_s[self.order]
        self._keys = devices[self.order] + 1j * self.times_s  # complex numbers sort by their real part first
        self.count = int(devices.max()) + 1
        self._bounds = np.searchsorted(devices[self.order], np.arange(self.count + 1))

    def around(self, devices: Ints, time_s: float) -> tuple[Ints, Ints, Ints]:
        """Return each device's first row, its first row after the time, and the row past its last."""
        devices = devices % self.count  # one device's log serves a whole group
        after = np.searchsorted(self._keys, devices + 1j * time_s, side="right")
        return self._bounds[devices], after, self._bounds[devices + 1]

    def misfit(self, count: int) -> str | None:
        if self.count in (1, count):
            return None
        return f"has {self.count:,} devices, and the group has {count:,}; make `count` agree"
