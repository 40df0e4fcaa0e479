"""What is kept of a forecast from round to round is what would be worked out afresh."""

import pytest
from features import BY_CUT, CITY, USES
from same_run import assert_same
from support import run

from fedtempo.des.work.transport import Transport

AUCTION = {"game": {"kind": "auction", "budget": 9, "count": 4}, "protocol.rounds": 4}


@pytest.mark.parametrize(
    "changes",
    [
        USES["fading by round"] | USES["TCP"] | USES["a radio downlink"],
        USES["availability"] | USES["time sharing"],
        {"network.links.0.outages": [{"start": "1 s", "end": "99 s"}], "network.links.2.rate": "3 Mbit/s"},
        USES["mobility"] | {"network.links.1.rate": "3 Mbit/s"},
        USES["a device's overhead"] | {"devices.phones.overhead.variation": None},
        USES["a varying speed"],
    ],
)
def test_a_kept_forecast_is_up_to_date(changes, monkeypatch):
    kept = run(CITY, AUCTION, changes)
    assert kept.rounds["information_rent"].any()
    monkeypatch.setattr(Transport, "revision", property(lambda self: object()))
    assert_same(kept, run(CITY, AUCTION, changes))


def test_a_forecast_leaves_out_contacts():
    assert run(CITY, AUCTION, USES["contacts"]).devices["pay"].tolist() == run(CITY, AUCTION).devices["pay"].tolist()
    deeper_is_quicker = {
        "protocol.kind": "split",
        "protocol.choose_cut": "fastest",
        "workload.cuts.1.client_size": "9 MB",
    }
    assert set(run(CITY, BY_CUT, deeper_is_quicker, USES["contacts"]).devices["cut"]) == {2}
