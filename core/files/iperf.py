"""The output of iperf3: JSON from `-J` or `--json-stream`, or its text."""

import re
from typing import Any, NamedTuple

from ..errors import quoted
from ..inputs import InputFile
from .records import is_json, json_values

DIRECTIONS = ("forward", "reverse")  # from the client to the server, and back
_JSON_MARK = re.compile(r'"intervals"\s*:\s*\[|"event"\s*:\s*"start"')
_INTERVAL = re.compile(
    r"\[ *(?P<stream>\d+|SUM)\](?:\[(?P<role>[TR]X-[CS])\])? +(?P<start>[\d.]+) *- *(?P<end>[\d.]+) +sec +"
    r"[\d.]+ +\w?Bytes +(?P<rate>[\d.]+) +(?P<prefix>[KMGT]?)(?P<unit>bits|Bytes)/sec(?P<rest>.*)"
)
_NEW_TEST = re.compile(r"Connecting to host|Accepted connection from")
_UDP_SENDER = "holds what UDP was told to send, and not what arrived; give the receiver's output, or test with `-R`"


class Interval(NamedTuple):
    duration_s: float
    rate_bps: float


class Measurement(NamedTuple):
    """The intervals that iperf3 did not omit, summed over its streams. `start_s` is a Unix time, or else 0."""

    start_s: float
    intervals: list[Interval]
    is_to_client: bool


def is_iperf(file: InputFile) -> bool:
    if is_json(file):
        return bool(_JSON_MARK.search(file.text)) and '"start"' in file.text
    return "/sec" in file.text[: 2**16] and bool(_INTERVAL.search(file.text[: 2**16]))


def read_iperf(file: InputFile, direction: str | None) -> Measurement:
    """Read one test, or raise a ValueError. One that ran both ways at once needs a `direction`."""
    try:
        measured = _from_json(file, direction) if is_json(file) else _from_text(file, direction)
    except (KeyError, TypeError, AttributeError):
        raise ValueError(f"{file.path.name} lacks parts of iperf3's output; give the file as `-J` wrote it") from None
    if not measured.intervals:
        raise ValueError(f"{file.path.name} has no intervals; run iperf3 again, and not with `-i 0`")
    return measured


def _from_json(file: InputFile, direction: str | None) -> Measurement:
    name = file.path.name
    values = json_values(file)
    tests = values[0] if isinstance(values[0], list) else values
    if "event" in tests[0]:
        intervals = [event["data"] for event in tests if event["event"] == "interval"]
        tests = [{"start": event["data"], "intervals": intervals} for event in tests if event["event"] == "start"]
    _check_one_test(name, len(tests))
    (test,) = tests
    if "error" in test and not test["intervals"]:
        raise ValueError(f"{name} is of a test that failed, with {quoted(test['error'])}; run it again")
    is_both_ways = any("sum_bidir_reverse" in interval for interval in test["intervals"])
    key = "sum_bidir_reverse" if _is_reverse(name, is_both_ways, direction) else "sum"
    start = test.get("start", {})
    if start.get("test_start", {}).get("protocol") == "UDP" and not _has_receivers_counts(test, key):
        test = test.get("server_output_json", test)
        if not _has_receivers_counts(test, key):
            raise ValueError(f"{name} {_UDP_SENDER}")
    sums = [interval[key] for interval in test["intervals"]]
    omitted_s = sum(_duration_s(each) for each in sums if each.get("omitted"))
    counted = [each for each in sums if not each.get("omitted")]
    kept = [Interval(_duration_s(each), float(each["bits_per_second"])) for each in counted]
    if omitted_s and kept and counted[0]["start"] > 0.75 * counted[0]["end"] > 0:
        kept[0] = _after_omitted(float(counted[0]["start"]), float(counted[0]["end"]), kept[0].rate_bps)
    started_s = start.get("timestamp", {}).get("timesecs")
    return Measurement(
        started_s + omitted_s if started_s else 0.0,
        kept,
        key != "sum" or bool(start.get("test_start", {}).get("reverse")),
    )


def _after_omitted(start_s: float, end_s: float, rate_bps: float) -> Interval:
    """Return the first interval after `--omit`, where iperf3 gives it as `1.00-1.00` and not as `0.00-1.00`.

    It has then counted the bytes from 0 to the end, and divided them by the time since `start_s` before 0.
    """
    return Interval(end_s, rate_bps * (start_s + end_s) / end_s)


def _duration_s(interval: dict[str, Any]) -> float:
    """`start` and `end` begin anew after the omitted intervals, so they come second."""
    return float(interval["seconds"] if "seconds" in interval else interval["end"] - interval["start"])


def _has_receivers_counts(test: dict[str, Any], key: str) -> bool:
    return all("lost_packets" in interval[key] for interval in test["intervals"])


def _from_text(file: InputFile, direction: str | None) -> Measurement:
    name = file.path.name
    text = file.text.partition("Server output:")[0]
    _check_one_test(name, len(_NEW_TEST.findall(text)))
    lines = [line for line in _INTERVAL.finditer(text) if not re.search("omitted|sender|receiver", line["rest"])]
    is_reverse = _is_reverse(name, any(line["role"] for line in lines), direction)
    lines = [line for line in lines if (line["role"] in ("RX-C", "TX-S")) == is_reverse]
    lines = [line for line in lines if line["stream"] == "SUM"] or lines
    if "Datagrams" in text and not any(" ms " in line["rest"] for line in lines[:1]):  # only a receiver has jitter
        raise ValueError(f"{name} {_UDP_SENDER}")
    intervals: list[Interval] = []
    end_s = 0.0
    for line in lines:
        is_summary = intervals and float(line["start"]) == 0 and line is lines[-1]
        if is_summary:
            break
        if float(line["end"]) < end_s or (float(line["end"]) == end_s > float(line["start"])):
            raise ValueError(f"{name} goes over the same times again; keep one test, and its lines `[SUM]`")
        if float(line["start"]) > end_s + 0.02 and intervals:
            raise ValueError(f"{name} lacks the intervals from {end_s:g} s to {line['start']} s; give its whole output")
        base, bits = (1000, 1) if line["unit"] == "bits" else (1024, 8)
        rate_bps = float(line["rate"]) * bits * base ** " KMGT".index(line["prefix"] or " ")
        start_s = end_s if intervals else float(line["start"])
        end_s = float(line["end"])
        if not intervals and "(omitted)" in text and end_s > 0 and start_s > 0.75 * end_s:
            intervals.append(_after_omitted(start_s, end_s, rate_bps))
        else:
            intervals.append(Interval(end_s - start_s, rate_bps))
    return Measurement(0.0, intervals, is_reverse or "Reverse mode" in text)


def _check_one_test(name: str, count: int) -> None:
    if count > 1:
        raise ValueError(f"{name} holds {count:,} tests, one after another; put each in a file of its own")


def _is_reverse(name: str, is_both_ways: bool, direction: str | None) -> bool:
    if is_both_ways and direction not in DIRECTIONS:
        raise ValueError(f"{name} was measured both ways; add `column: forward`, from client to server, or `reverse`")
    if direction and not is_both_ways:
        raise ValueError(f"{name} is iperf3's output for one direction; remove `column`")
    return direction == "reverse"
