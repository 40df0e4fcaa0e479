"""Holds two runs against each other."""

from pandas.testing import assert_frame_equal

TABLES = ("rounds", "devices", "aggregations", "links", "servers", "traffic", "payments", "radio", "events")


def assert_same(result, expected):
    assert result.summary | {"stepped": None} == expected.summary | {"stepped": None}
    for name in TABLES:
        assert_frame_equal(getattr(result, name), getattr(expected, name), check_exact=True, obj=name)
