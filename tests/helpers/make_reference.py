"""Writes docs/reference.md from the schema: python tests/helpers/make_reference.py"""

import json

from paths import ROOT

from fedtempo.scenarios.schema.scenario import json_schema

PAGE = ROOT / "docs" / "reference.md"
HEAD = """# Scenario reference

Every key of a scenario, generated from the schema. [Scenarios](scenarios.md) explains units and the forms that a
per-device value can take.
"""


def sections_in(schema):
    if isinstance(schema, dict) and "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    parts = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return list(dict.fromkeys(name for part in parts for name in sections_in(part)))


def units_in(schema):
    if isinstance(schema, dict) and ("examples" in schema or "enum" in schema):
        return schema.get("examples") or schema["enum"]
    parts = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return list(dict.fromkeys(unit for part in parts for unit in units_in(part)))


def render():
    schema = json_schema()
    waiting, seen, lines = [("Top level", "", schema)], set(), [HEAD]
    while waiting:
        title, path, section = waiting.pop(0)
        summary = section.get("description", "").partition("\n\n")[0]
        lines += [f"## {title}\n", *[summary + "\n"] * bool(summary)]
        lines += ["| Key | Default | Values such as | Meaning |", "|---|---|---|---|"]
        nested = []
        for key, about in section["properties"].items():
            if "description" in about:
                default = about.get("default", None if key == "samples" else "required")  # owners may give samples
                default = default if isinstance(default, str) else json.dumps(default).replace('"', "")
                shown = {"required": default, "null": "", "{}": "", "[]": ""}.get(default, f"`{default}`")
                takes = ", ".join(f"`{unit}`" for unit in units_in(about))
                lines.append(f"| `{key}` | {shown} | {takes} | {about['description']} |")
            many = "additionalProperties" in json.dumps(about) or about.get("type") == "array"
            for name in (name for name in sections_in(about) if name not in seen):
                seen.add(name)
                inner, inner_path = schema["$defs"][name], f"{path}{key}{'.*' * many}"
                tags = [(k, v) for k, v in inner["properties"].items() if "description" not in v]
                nested.append(
                    (f"`{inner_path}`" + "".join(f", `{k}: {v['default']}`" for k, v in tags), inner_path + ".", inner)
                )
        waiting[:0] = nested
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render())
