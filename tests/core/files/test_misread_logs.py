"""Logs that would give a wrong rate or route without a word: mixed series, unset clocks and spreadsheets' times."""

import json
from datetime import UTC, datetime

import pytest
from input_files import ROAMING, in_a_fresh_folder, refusal, table, write  # noqa: F401
from support import run

import fedtempo
from fedtempo.channels.traces import TraceFile
from fedtempo.core.readers import Context

MARCH_14_S = datetime(2026, 3, 14, 8, tzinfo=UTC).timestamp()


def uplink(header, rows, **keys):
    return {"devices.phones.uplink": {"trace": write("a.csv", "\n".join([header, *rows])), **keys}}


def times_s(cells, **keys):
    (section,) = uplink("time,rate_bps", [f"{cell},8" for cell in cells], **keys).values()
    return TraceFile.read(section, Context())._log.rows[0][0].tolist()


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("kind", [f"{t},{'ab'[t % 2]},{t + 1}" for t in range(8)]),
        ("test", [f"{t},{'Upload' if t < 4 else 'Download'},8" for t in range(8)]),
        ("sim", [f"{t},{t // 3 % 2},8" for t in range(18)]),
        ("kind", [f"{t},{kind},{8 * len(kind)}" for t in range(30) for kind in ("a", "bb")[: 1 + (t % 10 == 0)]]),
        ("device,net", [f"{t},{who},{net},{len(net)}" for t in range(4) for who in "ab" for net in ("lte", "wifi")]),
    ],
)
def test_several_series_are_refused(header, rows):
    assert f"where: {{{header.split(',')[-1]}: " in refusal(uplink(f"time (s),{header},rate_mbps", rows))


def test_a_label_that_changes_now_and_then_is_of_one_series():
    rows = [f"{t - (t == 10)},{'up' if t // 10 % 2 else 'down'},{'AB'[t // 10 % 2]},8" for t in range(40)]
    steady = run({"devices.phones.uplink": "8 Mbit/s"}).summary["duration_s"]
    assert run(uplink("time (s),status,operator,rate_mbps", rows)).summary["duration_s"] == steady


def test_where_chooses_rows_also_in_the_saved_scenario():
    rows = [f"{t},{('Upload,8', 'Download,80')[t % 2]}" for t in range(8)]
    header = "time (s),direction,rate_mbps"
    result = run(uplink(header, rows, where={"direction": "upload"}))
    steady = run({"devices.phones.uplink": "8 Mbit/s"}).summary["duration_s"]
    assert (
        result.summary["duration_s"]
        == fedtempo.run(result.save("out") / "scenario.yaml").summary["duration_s"]
        == steady
    )
    assert result.files[0]["used"]["direction"] == "where"
    assert "did you mean `Upload`" in refusal(uplink(header, rows, where={"direction": "uplaod"}))


def test_two_routes_of_one_device_are_refused():
    rows = [f"a,{t},{plan},{t * len(plan)},0" for t in range(1, 5) for plan in ("old", "newer")]
    log = {"kind": "trace", "file": write("a.csv", "\n".join(["device,time (s),plan,x (m),y (m)", *rows]))}
    assert "`old`, `newer` share their times" in refusal(ROAMING, {"devices.phones.mobility": log})


@pytest.mark.parametrize(
    ("cells", "keys", "words"),
    [
        (
            ["1970-01-01 00:00:03", "2026-03-14 08:00:00", "2026-03-14 08:00:01"],
            {},
            "line 2: this time is 20,526 days b",
        ),
        (["1773475200", "1773475201", "1773475202", "1783475200"], {}, "line 5: this time is 116 days after"),
        (["0", "1773475200", "1773475201"], {"time_unit": "s"}, "line 2: this time is"),
        (["1.77348E+12", "1.77348E+12", "1.77349E+12"], {}, "are rounded"),
        (["1.77348E+12", "1.7735E+12"], {"time_unit": "ms"}, "are rounded"),
        (["46095.33333", "46095.33339"], {}, "spreadsheet's day"),
        (["46095.33333", "46095.33403"], {"time_unit": "s"}, "spreadsheet's day"),
        (["46095.33", "46095.33", "46095.34"], {"time_unit": "d"}, "too few decimals"),
        (["59:59.5", "1:00:00.5"], {}, "has two parts"),
    ],
)
def test_spoilt_times_are_refused(cells, keys, words):
    with pytest.raises(ValueError, match=words):
        times_s(cells, **keys)


@pytest.mark.parametrize(
    ("cells", "keys", "expected_s"),
    [
        (["2026-03-14 08:00:00", "2026-03-14 08:00:01", "2026-03-17 08:00:00"], {}, [0, 1, 3 * 86400]),
        (["2026-03-14 08:00:00", "2027-03-14 08:00:00"], {}, [0, 365 * 86400]),
        (["1.773475200e+09", "1.773475201e+09"], {"time_unit": "s"}, [0, 1]),
        (["46095.33333", "46095.33339"], {"time_unit": "d"}, [0, 5]),
        (["46095.33333333", "46095.33333912"], {"time_unit": "d", "time_zone": "UTC+01:00"}, [-3600, -3599.5]),
    ],
)
def test_sound_dates_are_read(cells, keys, expected_s):
    assert [time_s - MARCH_14_S for time_s in times_s(cells, **keys)] == expected_s


def test_times_that_count_from_the_start_are_read():
    assert times_s(["1e9", "2e9"], time_unit="ns") == [1, 2]
    assert times_s(["59:55.0", "59:59.5", "00:05.25"], time_unit="mm:ss") == [3595, 3599.5, 3605.25]


def test_messages_name_the_fix():
    assert "`columns: {uplink: HEADER" in refusal(table("Download (Mbps),Upload (Mbps)\n80,8\n"))
    assert "`15.4 Wh`" in refusal(table("name,battery (mAh)\na,4000\n"))
    assert "add `column`" in refusal(uplink("time (s),download (Mbit/s),upload (Mbit/s)", ["0,80,8"]))


@pytest.mark.parametrize(("link", "reverse"), [("uplink", 1), ("uplink", 0), ("downlink", 1)])
def test_a_reverse_test_is_noted_as_an_uplink(link, reverse):
    intervals = [{"sum": {"seconds": 1, "bits_per_second": 8e6}}]
    write("a.json", json.dumps({"start": {"test_start": {"reverse": reverse}}, "intervals": intervals}))
    (file,) = run({f"devices.phones.{link}": {"trace": "a.json"}}).files
    assert ("(-R)" in " ".join(file["used"])) == (link == "uplink" and reverse == 1)
