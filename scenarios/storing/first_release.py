"""Keeps the meaning of what fedtempo 0.1.0 stored: its saved scenarios, and its checkpoints.

A checkpoint of that release holds only a hash of its settings, as it wrote them out.
"""

import json
from collections.abc import Iterator
from typing import Any

from ...core.nested import mapped, part_at
from ...core.params import Params
from ...core.plugins import is_own
from ...core.readers import Context
from ...core.sections import is_default, sections
from ...core.units import Kind, spell
from ...learning.fingerprint import code_hash, digest
from ...learning.user_code import OBJECT, OBJECT_NAME, UserCode
from ..expansion.log_clocks import log_uses
from ..schema.scenario import Scenario
from .first_release_keys import KEYS

# Keys added since, which say what that release took for granted.
_IMPLIED = ("draws", "names", "time_zero", "classes", "area_corner_m")


def migrated(data: dict[str, Any], context: Context) -> dict[str, Any]:
    """Return a scenario that 0.1.0 saved, with its rules written out: draws by place, and each trace's time zero."""
    data = {**mapped(data), "draws": "by-place"}
    uses = log_uses({"network": data.get("network"), "devices": data.get("devices")})
    if len(uses) < 2:
        return data
    for use in uses:
        outline = use.outline(context) if use.is_of_rates else None
        if outline:
            use.written.setdefault("time_zero", spell(outline.first_s, Kind.TIME))
    return data


def with_first_releases_draws(scenario: Scenario) -> Scenario:
    """Return the scenario as a training that 0.1.0 began must go on with it."""
    is_named = any(group.device_names for group in scenario.devices.values())
    differs = is_named or (scenario.central_station and scenario.network.area_m)
    return scenario.model_copy(update={"draws": "by-place"}) if differs else scenario


def first_release_hashes(scenario: Scenario) -> dict[str, str]:
    """Return the hashes that 0.1.0 took of this scenario's settings and code."""
    settings = scenario.plain()
    # Every part is found before any is reordered, which may drop keys.
    parts = [(section, part_at(settings, key)) for key, section in sections(scenario)]
    for section, plain in parts:
        keys = [section.key(attribute) for attribute in _attributes(section)]
        ordered = {key: plain[key] for key in keys if key in plain}
        plain.clear()
        plain.update(ordered)
    for key in ("name", "record", "expect"):
        settings.pop(key, None)
    del settings["learning"]["checkpoint_every"]
    text = OBJECT_NAME.sub(OBJECT, json.dumps(settings, default=str))
    return {"scenario": digest(text), "code": digest(list(_code_hashes(scenario)))}


def _attributes(section: Params) -> list[str]:
    """Return the attributes in the order of that release. One added since is left out while it has its default."""
    built_in = section.built_in()
    by_key = {section.key(attribute): attribute for attribute in type(section).model_fields}
    known = [by_key[key] for key in KEYS.get(built_in.__name__, "").split() if key in by_key]
    others = [attribute for attribute in by_key.values() if attribute not in known]
    added = [attribute for attribute in others if attribute in built_in.model_fields]
    left_out = [attribute for attribute in added if attribute in _IMPLIED or is_default(section, attribute)]
    return known + [attribute for attribute in others if attribute not in left_out]


def _code_hashes(value: object) -> Iterator[str | None]:
    if isinstance(value, UserCode):
        yield code_hash(value)
    elif isinstance(value, Params):
        if is_own(value):
            yield code_hash(value)
        for attribute in _attributes(value):
            yield from _code_hashes(getattr(value, attribute))
