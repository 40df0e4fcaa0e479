"""Quantities and per-device values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import mistakes, run, scenario

from fedtempo.core.units import Kind, parse, spell
from fedtempo.des.system.system import System


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        *((text, Kind.RATE, 8e6) for text in ("8 Mbps", "8 Mb/s", "8Mbit/s", "1 MB/s", "8e6 bit/s", "8 Mbit / s")),
        ("1 KiB", Kind.SIZE, 8192),
        ("1 kB", Kind.SIZE, 8000),
        ("23 dBm", Kind.POWER, 10**2.3 / 1000),
        ("\N{MINUS SIGN}174\N{NO-BREAK SPACE}dBm/Hz", Kind.DENSITY, 10**-20.4),
        ("5 \N{MICRO SIGN}s", Kind.TIME, 5e-6),
        ("2 min", Kind.TIME, 120),
        ("1.5 Wh", Kind.ENERGY, 5400),
        (".5 km", Kind.DISTANCE, 500),
        ("2 GFLOPS", Kind.FLOP_RATE, 2e9),
        ("2 GFLOPs", Kind.FLOP, 2e9),
    ],
)
def test_quantities_as_people_write_them(text, kind, value):
    assert parse(text, kind).value == pytest.approx(value, rel=1e-14)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (8, "has no unit"),
        ("5 MHz", "is a frequency; this needs a rate"),
        ("5 MB", "is a size"),
        ("1,5 Mbit/s", "comma"),
        ("1 000 kbit/s", "comma or space"),
        ("8 mbps", "did you mean `Mbps`"),
        ("8 MBps", "write `Mbit/s` or `MB/s`"),
        ("1e999 bit/s", "out of range"),
        ("nan bit/s", "not a quantity"),
        ([], "not a quantity"),
    ],
)
def test_doubtful_quantities_are_refused(text, remedy):
    with pytest.raises(ValueError, match=remedy):
        parse(text, Kind.RATE)


@given(value=st.floats(1e-30, 1e30), kind=st.sampled_from(Kind))
def test_spelling_keeps_every_bit(value, kind):
    assert parse(spell(value, kind), kind).value == value


@pytest.mark.parametrize(
    ("written", "law"),
    [
        ({"uniform": ["1 Mbit/s", "4 Mbit/s"]}, stats.uniform(1e6, 3e6)),
        ({"lognormal": {"median": "8 Mbit/s", "sigma": 0.7}}, stats.lognorm(0.7, scale=8e6)),
        ({"normal": {"mean": "1 Mbit/s", "std": "2 Mbit/s"}}, stats.truncnorm(-0.5, np.inf, 1e6, 2e6)),
    ],
)
def test_distributions(written, law):
    links = {"devices.phones.uplink": written, "devices.phones.downlink": written, "devices.phones.count": 20_000}
    fleet = System(scenario(links)).fleet
    assert stats.kstest(fleet.uplink.mean_bps, law.cdf).pvalue > 0.001
    assert abs(stats.spearmanr(fleet.uplink.mean_bps, fleet.downlink.mean_bps).statistic) < 0.025


@pytest.mark.parametrize("written", [{"uniform": [3, 5]}, {"choice": [3, 4, 5]}])
def test_whole_numbers_include_both_bounds(written):
    samples = System(scenario({"devices.phones.samples": written, "devices.phones.count": 9000})).fleet.samples
    assert np.bincount(samples).tolist() == pytest.approx([0, 0, 0, 3000, 3000, 3000], rel=0.06)


def from_table(tmp_path, text):
    (tmp_path / "phones.csv").write_bytes(text.encode())
    return {"devices.phones.uplink": {"csv": str(tmp_path / "phones.csv"), "column": "up_rate", "unit": "Mbit/s"}}


@pytest.mark.parametrize(
    "text",
    [
        "id,up_rate\n1,0.5\n2,4\n",
        "\ufeffUp Rate;Id\r\n0,5;1\r\n\r\n;\r\n4;2\r\n",
        'Phones, March\n\nid,up_rate\n1,"0,5"\n2,4\n',
        "id\tup_rate\n1\t500 kbit/s\n2\t 4 \n",
    ],
)
def test_a_column_of_a_table_as_people_save_it(tmp_path, text):
    assert run(from_table(tmp_path, text)).devices["transmit_s"].tolist() == [16, 2]


@pytest.mark.parametrize(("header", "joules"), [("Battery (MJ)", 2e6), ("battery_mj", 2e-3), ("BATTERY (KJ)", 2e3)])
def test_a_header_tells_mega_from_milli(tmp_path, header, joules):
    (tmp_path / "phones.csv").write_text(f"{header}\n2\n2\n")
    fleet = System(scenario({"devices.phones.table": str(tmp_path / "phones.csv")})).fleet
    assert fleet.battery_j.tolist() == [joules, joules]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("id,up_rat\n1,2\n", "did you mean `up_rat`"),
        ("id,up_rate\n1,2\n2,\n", "line 3, `up_rate`: the cell is empty"),
        ('id,up_rate\n1,"1,500"\n2,4\n', "line 2, `up_rate`: `1,500` may hold a decimal mark or a thousands separator"),
        ("id;up_rate\n1;1.500\n2;4\n", "line 2, `up_rate`: `1.500` may hold"),
        ("id,up_rate\n1,1,5\n2,4\n", "line 2: more cells than the header"),
        ("up_rate\n1\n2\n3\n", "3 values for 2 devices"),
    ],
)
def test_a_doubtful_table_names_the_cause(tmp_path, text, remedy):
    (message,) = mistakes(from_table(tmp_path, text)).values()
    assert remedy in message


@pytest.mark.parametrize(
    ("unit", "kind", "hint"),
    [
        ("KB/S", Kind.RATE, "KB/s"),
        ("Kb/S", Kind.RATE, "Kb/s"),
        ("MB/sec", Kind.RATE, "MB/s"),
        ("MBit/s", Kind.RATE, "Mbit/s"),
        ("MByte/s", Kind.RATE, "Mbyte/s"),
        ("Mbti", Kind.SIZE, "Mbit"),
        ("GIB", Kind.SIZE, "GiB"),
        ("dbm", Kind.POWER, "dBm"),
        ("MIN", Kind.TIME, "min"),
        *((unit, Kind.RATE, None) for unit in ("MBPS", "Ebit/s")),
        *((unit, Kind.TIME, None) for unit in ("Ms", "msec")),
        ("MW", Kind.POWER, None),
        ("mHz", Kind.FREQUENCY, None),
        ("MWh", Kind.ENERGY, None),
        ("mFLOP", Kind.FLOP, None),
    ],
)
def test_a_hint_keeps_the_size(unit, kind, hint):
    with pytest.raises(ValueError, match=unit) as caught:
        parse(f"5 {unit}", kind)
    hinted = str(caught.value).partition("did you mean ")[2].strip("`?")
    assert (hinted and parse(f"1 {hinted}", kind)) == (parse(f"1 {hint}", kind) if hint else "")
