"""The numbers that a run reports, by name, so that a misspelled one is caught before the run."""

from ..core.units import Kind

_UNITS = {"s": Kind.TIME, "j": Kind.ENERGY, "bits": Kind.SIZE, "bps": Kind.RATE, "hz": Kind.FREQUENCY}
_UNITS |= {"w": Kind.POWER, "m": Kind.DISTANCE}
_JOULES = "energy_j compute_j transmit_j receive_j idle_j"
_SCORES = "accuracy test_loss train_loss"

OF_TARGET = ["target_reached", "rounds_to_target", "time_to_target_s", "energy_to_target_j"]
OF_TRAINING = [*_SCORES.split(), *OF_TARGET]
OF_GAMES = {
    "coalition": ["total_utility", "cloud_utility", "converged", "proposals", "switches", "unserved_devices"],
    "split-stackelberg": ["reward", "cut", "owner_utility", "total_samples"],
}
METRICS = {
    "run": [
        *f"duration_s rounds devices {_JOULES} server_energy_j transfers updates late_updates".split(),
        *OF_TRAINING,
        *(name for names in OF_GAMES.values() for name in names),
    ],
    "round": f"end_s round_s participants updates late_updates samples energy_j {_SCORES}".split(),
    "device": (
        f"held_samples compute_s transmit_s receive_s idle_s {_JOULES} sent_bits received_bits rounds_joined "
        "late_updates"
    ).split(),
}


def kind_of(metric: str) -> Kind | None:
    """Return the kind of quantity that a name's ending stands for.

    >>> kind_of("duration_s").unit, kind_of("updates")
    ('s', None)
    """
    stem, _, ending = metric.rpartition("_")
    return _UNITS.get(ending) if stem else None
