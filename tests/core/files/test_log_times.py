"""Dates, clock times, zones and repeated stamps, in every kind of log."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from input_files import ROAMING, in_a_fresh_folder, refusal, write  # noqa: F401
from support import run, scenario

import fedtempo
from fedtempo.core.files.measured_logs import read_measured_log
from fedtempo.core.files.rate_logs import read_rate_log
from fedtempo.core.files.stamps import read_stamps
from fedtempo.core.files.timed_tables import LogKeys
from fedtempo.core.files.times import TimeKeys
from fedtempo.core.inputs import InputFile
from fedtempo.des.system.system import System
from fedtempo.scenarios.written.document import parse

UPLOAD = {"devices.phones.downlink": "unlimited", "workload.work_per_sample": "0 FLOP", "devices.phones.count": 1}
FORMATS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%Y.%m.%d_%H.%M.%S", "%Y/%m/%d %H:%M:%S,%f", "%Y-%m-%d_%H-%M-%S"),
    *(
        "%Y%m%dT%H%M%S",
        "%Y%m%d_%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y%m%d-%H:%M:%S",
        "%Y:%m:%d %H:%M:%S",
        "%Y年%m月%d日 %H:%M:%S",
    ),
    *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y, %H:%M:%S", "%d-%b-%Y %H:%M:%S", "%d/%b/%Y:%H:%M:%S"),
    *("%B %d, %Y %I:%M:%S%p", "%a %b %d %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S GMT", "%m/%d/%y %H:%M:%S"),
]


def rows(text, header="time", **keys):
    """Return the times and rates of a log whose rows are parted by semicolons."""
    file = InputFile.of(Path("a.csv"), f"{header}\trate_bps\n" + text.replace(";", "\n").replace("=", "\t"))
    ((times_s, rates_bps),) = read_rate_log(file, None, None, LogKeys(times=TimeKeys(**keys))).rows
    return times_s.tolist(), rates_bps.tolist()


def unix_s(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("written", FORMATS)
def test_dates_are_read_as_python_wrote_them(written):
    seconds = np.random.default_rng(3).uniform(0, 3e9, 200).round(3 * ("%f" in written))
    cells = [datetime.fromtimestamp(each, UTC).strftime(written) for each in seconds]
    assert read_stamps(cells, None, "").wall_s == pytest.approx(seconds, abs=1e-6, rel=0)


@pytest.mark.parametrize("zone", ["%z", " %z"])
@pytest.mark.parametrize("written", [written for written in FORMATS if "GMT" not in written and written[-2:] != "%Y"])
def test_offsets_east_and_west_are_read_as_python_wrote_them(written, zone):
    rng = np.random.default_rng(4)
    seconds = rng.uniform(1e5, 3e9, 200).round(3 * ("%f" in written))
    zones = [timezone(timedelta(minutes=15 * quarters)) for quarters in rng.integers(-48, 57, 200).tolist()]
    cells = [moment.strftime(written + zone) for moment in map(datetime.fromtimestamp, seconds, zones)]
    stamps = read_stamps(cells, None, "")
    assert stamps.wall_s - stamps.offsets_s == pytest.approx(seconds, abs=1e-6, rel=0)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("2030-03-04T08:00:00Z=1;2030-03-04 09:00:01.5+01:00=2", {}),
        ("2030-03-04 02:30:00 -0530=1;2030-03-04 09:00:01.500 CET=2", {}),
        ("2030-03-04T03:00:00-0500=1;2030-03-04T03:00:01.5-0500=2", {}),
        ("2030-03-04_08-00-00-000=1;2030-03-04_08-00-01-500000=2", {}),
        ("2030-03-04 08:00:00.0=1;2030-03-04_08_00_01_5000=2", {}),
        ("2030-3-4 8:00=1;2030-03-04 08:00:01:500=2", {}),
        ("2030-03-04 03:00:00=1;2030-03-04 03:00:01.5=2", {"zone": "America/New_York"}),
        ("2030-03-04 13:30:00 IST=1;2030-03-04 13:30:01.5 IST=2", {"zone": "UTC+05:30"}),
        ("04/03/2030 08:00:00=1;04/03/2030 08:00:01.5=2", {"order": "day-first"}),
        ("3/4/30 8:00:00 AM=1;3/4/30 8:00:01.5 AM=2", {"order": "month-first"}),
        ("04/03/2030 08:00:00=1;04/03/2030 08:00:01.5=2", {"header": "time (dd/mm/yyyy hh:mm:ss)"}),
        ("2030-03-04=08:00:00=1;2030-03-04=08:00:01.5=2", {"header": "Date\tTime"}),
        ("2030-03-04 00:00:00=08:00:00=1;2030-03-04 00:00:00=08:00:01.5=2", {"header": "day\ttime"}),
        ("20300304080000=1;20300304080001.5=2", {"header": "DateTime"}),
        ("1898841600000=1;1898841601500=2", {}),
        ("2030-03-04 08:00:01.5=2;2030-03-04 08:00:00=1", {}),
    ],
)
def test_one_moment_in_many_spellings(text, keys):
    start_s = unix_s("2030-03-04 08:00:00")
    assert rows(text, **keys) == ([start_s, start_s + 1.5], [1, 2])


@pytest.mark.parametrize("day", ["2030-03-31", "2030-10-27"])
def test_a_zone_carries_a_log_through_a_change_of_the_clocks(day):
    moments = [datetime.fromisoformat(f"{day} 00:00+00:00") + timedelta(minutes=10 * step) for step in range(-6, 24)]
    text = ";".join(f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%F %T}=1" for moment in moments)
    assert rows(text, zone="Europe/Berlin")[0] == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize(
    ("text", "keys", "times_s"),
    [
        ("23:59:59=1;00:00:01=1;11:00:00=1;22:00:00=1;01:00:00=1", {}, [86_399, 86_401, 126_000, 165_600, 176_400]),
        ("11:59:59 PM=1;12:00:01 AM=1", {}, [86_399, 86_401]),
        ("23:59:59-05:00=1;00:00:01-05:00=1", {}, [104_399, 104_401]),
        ("23:59:59+05:00=1;00:00:01+05:00=1", {}, [68_399, 68_401]),
        ("10.16.30=1;10.16.31=1", {}, [36_990, 36_991]),
        ("0 days 00:00:01=1;1 day, 0:00:00=1;30:00:00=1", {}, [1, 86_400, 108_000]),
        ("08:30=1;08:31=1", {"unit": "hh:mm"}, [30_600, 30_660]),
        ("08:30=1;75:31=1", {"header": "time (mm:ss)"}, [510, 4531]),
    ],
)
def test_clock_times_go_on_past_midnight(text, keys, times_s):
    assert rows(text, **keys)[0] == times_s


@pytest.mark.parametrize(
    ("text", "times_s", "rates_bps"),
    [
        ("0=2;1=4;1=8;2=1", [0, 1, 2], [2, 6, 1]),
        ("0=2;1=-;2=NA;3=;4=1", [0, 4], [2, 1]),
        ("0=2;1=2;1=6;3=6", [0, 1, 2], [2, 6, 6]),
        ("0:00:00=1;0:00:02=2;0:00:01=3;0:00:02=4", [0, 1, 2], [1, 3, 3]),
    ],
    ids=["the mean", "gaps", "the corners of steps", "a clock that is corrected"],
)
def test_each_time_is_left_once(text, times_s, rates_bps):
    assert rows(text, header="time_s") == (times_s, rates_bps)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("04/03/2030 08:00:00=1", {}, "on 2030-03-04 or on 2030-04-03; say which, with `date_order: day-first`"),
        ("14.03.30 08:00:00=1", {}, "on 2030-03-14 or on 2014-03-30"),
        ("14/03/2030 08:00:00=1;03/15/2030 08:00:00=1", {}, "line 3.* no date in the order of those above"),
        ("14/03/2030 08:00:00=1", {"order": "month-first"}, "no date that is month-first"),
        ("2030-02-30 08:00:00=1", {}, "no date of the calendar"),
        ("2030-03-04 08:61:00=1", {}, "no time of day"),
        ("2030-03-04 24:00:00=1;2030-03-04 24:00:01=1", {}, "line 3.* could be on that day or on the next"),
        ("2030-03-04_08-00-00-00=1;2030-03-04_08-00-00-50=1", {}, "line 3.* ends in no zone's offset"),
        ("2030-03-04_08-00-00-0075=1", {}, "ends in no zone's offset"),
        ("2030-03-04 08:00:00=1;08:00:01=1", {}, "only one of .* has a date"),
        ("2030-03-04 08:00:00=1;Total=1", {}, "line 3, `time`: `Total` is no time"),
        ("2030-03-04 08:00:00+01:00=1;2030-03-04 08:00:01=1", {}, "add `time_zone`"),
        ("2030-03-31 02:30:00=1", {"zone": "Europe/Berlin"}, "skip this time"),
        ("2030-10-27 02:30:00=1", {"zone": "Europe/Berlin"}, "twice"),
        ("2030-10-27 02:59:59=1;2030-10-27 02:00:00=1;2030-10-27 02:00:01=1", {}, "If summer time ends there"),
        ("3/14/2030 8:00=1;3/14/2030 8:00=2;3/14/2030 8:01=2", {}, "a spreadsheet may have dropped"),
        ("0 s=1;1 s 6;2 s=3", {}, "line 3, `time`: `1 s 6` is no time"),
        ("Mon=08:00:00=1;Tue=08:00:01=1", {"header": "day\ttime"}, "is no time"),
        ("08:00:00:50=1", {}, "is no time"),
        ("47546.3333333333=1", {}, "a spreadsheet's day"),
        ("08:30=1;08:31=1", {}, "hours and minutes, or minutes and seconds"),
        ("2030-03-04 08:00:00=1", {"unit": "s"}, "remove `time_unit`"),
        ("2030-03-04 08:00:00=1", {"order": "day-first"}, "remove `date_order`"),
        ("0 s=1", {"order": "day-first"}, "remove `date_order`"),
        ("0 s=1", {"zone": "UTC"}, "remove `time_zone`"),
        ("a=0 s=1;b=0 s=2;a=1 s=1;b=1 s=2", {"header": "host\ttime"}, "write `columns: {device: host}`"),
        ("0:00:00=1;0:00:01=1;0:00:00=2;0:00:01=2", {}, "line 4: times must rise"),
    ],
)
def test_a_doubtful_time_names_the_cause(text, keys, message):
    with pytest.raises(ValueError, match=message):
        rows(text, **keys)


def one_drive(rates, spells, route, **zeros):
    """The phone moves from second 1 on, is online from second 2, and its rate falls from 8 to 2 Mbit/s at 2.5.

    Second 2 is midnight in Berlin. Each log has a format of its own.
    """

    def log(name, written, header, *lines):
        start = datetime(2030, 3, 4, 23, 59, 58, tzinfo=ZoneInfo("Europe/Berlin"))
        stamps = [start + timedelta(seconds=time_s) for time_s in (0, 0.5, 1, 2, 2.5, 11, 50)]
        cells = [stamp.timestamp() if written == "unix" else stamp.strftime(written) for stamp in stamps]
        return write(f"{name}.csv", "\n".join([header, *lines]).format(*cells))

    uplink = {"trace": log("rates", rates, "time,rate_mbps", "{1},8", "{4},2", "{6},2")}
    online = {"kind": "trace", "file": log("spells", spells, "start,end", "{3},{6}")}
    moving = {"kind": "trace", "file": log("route", route, "time,x,y", "{0},0,0", "{2},0,0", "{5},100,0")}
    sections = {"uplink": uplink, "availability": online, "mobility": moving}
    return UPLOAD | ROAMING | {f"devices.phones.{key}": each | zeros.get(key, {}) for key, each in sections.items()}


LOCAL, ZONED, CLOCK = "%F %T.%f", "%FT%T.%f%z", "%T.%f"


@pytest.mark.parametrize(
    ("formats", "zeros", "late_s"),
    [
        ((LOCAL, LOCAL, LOCAL), {}, 0),
        ((CLOCK, CLOCK, CLOCK), {}, 0),
        ((CLOCK, LOCAL, CLOCK), {}, 0),
        ((ZONED, CLOCK, "unix"), {}, 0),
        ((LOCAL, ZONED, "unix"), {"uplink": {"time_zone": "Europe/Berlin"}}, 0),
        ((LOCAL, LOCAL, LOCAL), {"mobility": {"time_zero": datetime(2030, 3, 4, 23, 59, 59)}}, 1),
        ((ZONED, "unix", ZONED), {"uplink": {"time_zero": "2030-03-04 23:59:59"}}, 1),
        ((ZONED, "unix", ZONED), {"availability": {"time_zero": "2030-03-04T22:59:59Z"}}, 1),
        ((CLOCK, CLOCK, CLOCK), {"availability": {"time_zero": "23:59:59"}}, 1),
        ((LOCAL, CLOCK, LOCAL), {"mobility": {"time_zero": "00:00:00"}}, 2),
    ],
)
def test_logs_stay_aligned_however_they_write_their_times(formats, zeros, late_s):
    loaded = scenario(one_drive(*formats, **zeros))
    # From second 2: 4 Mbit in half a second, and the other 4 in two.
    assert fedtempo.run(loaded).summary["duration_s"] == pytest.approx(4.5 - late_s)
    ((_, mover),) = System(loaded).fleet.movers()
    assert mover(3 - late_s)[0, 0] == pytest.approx(20)


def test_a_date_without_quotes_keeps_its_zone_in_a_saved_run():
    folder = run(one_drive(ZONED, ZONED, ZONED)).save("first")
    route = f"kind: trace\nfile: '{Path.cwd() / 'route.csv'}'\ntime_zero: 2030-03-05T00:59:59+02:00"
    loaded = fedtempo.load(folder / "scenario.yaml", {"devices.phones.mobility": parse(route, "")[0]})
    folder = fedtempo.run(loaded).save("second")
    assert fedtempo.run(folder / "scenario.yaml").summary["duration_s"] == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("formats", "zeros", "message"),
    [
        ((LOCAL, "unix", "unix"), {}, "uplink.time_zone: missing, and as UTC, rates.csv is 0.99 h from"),
        ((LOCAL,) * 3, {"mobility": {"time_zero": "2030-03-04 23:59:59+01:00"}}, "the log's dates have none"),
        ((LOCAL,) * 3, {"mobility": {"time_zero": "2030-04-03 23:59:59"}}, "route.csv ends before `time_zero`"),
        ((LOCAL,) * 3, {"mobility": {"time_zero": "5 s"}}, 'write `time_zero: "2030-03-04 23:59:58"`'),
        ((LOCAL,) * 3, {"mobility": {"time_zone": "Dublin"}}, "is no zone"),
    ],
)
def test_logs_that_cannot_be_aligned_are_refused(formats, zeros, message):
    assert message in refusal(one_drive(*formats, **zeros))


def online(text, **more):
    return {"devices.phones.availability": {"kind": "trace", "file": write("spells.csv", text), **more}}


@pytest.mark.parametrize(("zero", "wait_s"), [("12:00", 10 * 3600), ("03:00", 0), ("06:00", 16 * 3600)])
def test_a_timetable_of_nights_repeats_each_day(zero, wait_s):
    nights = online("start,end\n22:00,06:00\n", repeat="24 h", time_zero=zero)
    assert run(nights).summary["duration_s"] == pytest.approx(wait_s + 3)


def test_the_first_hour_may_be_a_stopwatchs():
    assert "may be a stopwatch's time" in refusal(online("start,end\n0:00:10,0:00:50\n"))
    assert run(online("start,end\n0:00:10,0:00:50\n", time_zero="0 s")).summary["duration_s"] == pytest.approx(13)


@pytest.mark.parametrize(
    ("text", "mapping"),
    [
        ("round,round_start,round_end\n1,23:59:50,00:00:05\n2,00:00:05,00:00:30\n", {}),
        ("round|round_start|round_end\n1|2030.03.04_23.59.50|2030.03.05_00.00.05\n2|-|2030.03.05_00.00.30\n", {}),
        ("# round round_start round_end\n1 12/03/2030 23:59:50 13/03/2030 0:00:05\n2 - 13/03/2030 0:00:30\n", {}),
        (
            "1,4/3/2030 23:59:50,5/3/2030 0:00:05\n2,,5/3/2030 0:00:30\n",
            {"round": "1", "round_start (day-first)": "2", "round_end": "3"},
        ),
    ],
)
def test_a_measured_log_has_the_same_times(text, mapping):
    values = read_measured_log(InputFile.of(Path("log"), text), mapping).values
    assert (values["round_end_s"] - values["round_start_s"][0]).tolist() == [15, 40]
