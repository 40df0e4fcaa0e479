"""What a checkpoint knows of its scenario: hashes that stay the same when a later version adds keys."""

import json
from dataclasses import replace
from typing import Annotated, Any

from pydantic import TypeAdapter

from ..core.params import Params
from ..core.readers import Context
from ..core.values import Each
from .fingerprint import code_hashes, digest
from .own import OBJECT, OBJECT_NAME

# The keys that had a default when checkpoints were first written, by the scenario's section. They are hashed whatever
# their value, and any other key only where it differs from its default. So this table never changes.
_FIRST_KEYS_ANYWHERE = "kind name offset"
_FIRST_KEYS = {
    "format": "format",
    "seed": "seed",
    "network": "compute cores header idle initial_window latency links nodes position_step segment tcp",
    "radio": "device_height downlink min_distance shadowing sharing sight station_height",
    "devices": "devices attach circuit compute count efficiency idle latency pause power receive",
    "workload": "workload epochs",
    "protocol": "after buffer exponent late slope staleness stop_when_empty variant",
    "game": """
        bandwidth base_quality baseline_utility benchmark_cut cloud_offset cloud_scale cloud_weight congestion costs
        data_weight fixed_reward form improvement_scale loss_weight max min offload_weight participation plan_on policy
        replan required_samples restarts reward rule samples_per_unit solver start unit_price""",
    "traffic": "traffic start",
    "learning": """
        aggregator arguments betas bits bucket crop decay dropout epsilon evaluate_every flip floor gray hidden lr
        momentum nesterov normalize optimizer pad partition precision proximal rounding run_on schedule smashed_noise
        stop_at_target test_share threads trim warmup weight_decay width""",
    "sweep": "cases repeats vary",
}


def scenario_identity(scenario: Params) -> dict[str, str]:
    """Return hashes of what a resumed run must share with the first. The trainer adds the data and initial weights."""
    settings = _without_later_defaults(scenario).plain()
    for key in ("name", "record", "expect"):
        settings.pop(key, None)
    settings["learning"].pop("checkpoint_every", None)
    text = OBJECT_NAME.sub(OBJECT, json.dumps(settings, default=str))  # objects are named anew each time
    return {"scenario": digest(text), "code": digest(list(code_hashes(scenario)))}


def _without_later_defaults(value: Any, section: str = "") -> Any:
    """Return a copy in which those keys are None, so that `plain` leaves them out."""
    if isinstance(value, Params):
        kept = {}
        for name, inner in value:
            under = section or value.key(name)
            kept[name] = None if _is_later_default(value, name, under) else _without_later_defaults(inner, under)
        return value.model_copy(update=kept)
    if isinstance(value, Each):
        return replace(value, items=_without_later_defaults(value.items, section))
    if type(value) is dict:
        return {key: _without_later_defaults(inner, section) for key, inner in value.items()}
    if type(value) is tuple:
        return tuple(_without_later_defaults(inner, section) for inner in value)
    return value


def _is_later_default(params: Params, name: str, section: str) -> bool:
    field = type(params).model_fields[name]
    if field.is_required() or field.default is None:
        return False
    if params.key(name) in f"{_FIRST_KEYS_ANYWHERE} {_FIRST_KEYS.get(section, '')}".split():
        return False
    ours = (base for base in type(params).__mro__ if base.__module__.startswith("fedtempo."))
    if not any(name in getattr(base, "model_fields", ()) for base in ours):  # a key of the user's own class
        return False
    annotation: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return bool(getattr(params, name) == TypeAdapter(annotation).validate_python(field.default, context=Context()))
