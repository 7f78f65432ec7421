"""The parameter reference, as Markdown, from the models that check params.yaml."""

import inspect
import json
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from pydantic import create_model
from pydantic.json_schema import GenerateJsonSchema

from shotlab.core.config import Params
from shotlab.core.lab import Lab, Shared
from shotlab.heads import HEADS
from shotlab.pipeline import checks, registry

Schema = dict[str, Any]

DEMO = Path(__file__).parents[1] / "profiles" / "demo.yaml"
TYPES = {"boolean": "true or false", "integer": "integer", "number": "number", "string": "text"}
LIMITS = {
    "minimum": "≥ {}",
    "exclusiveMinimum": "> {}",
    "maximum": "≤ {}",
    "exclusiveMaximum": "< {}",
    "minItems": "length ≥ {}",
    "maxItems": "length ≤ {}",
    "minLength": "length ≥ {}",
    "pattern": "matches `{}`",
}


class _Described(GenerateJsonSchema):
    """Describes a model by its bases' docstrings too, since its table has their parameters."""

    def model_schema(self, schema: Any) -> Schema:
        bases = schema["cls"].__mro__
        texts = [one.__doc__ for one in bases[: bases.index(Params)] if one.__doc__]
        description = "\n\n".join(map(inspect.cleandoc, texts))
        return super().model_schema(schema) | {"description": description}


def reference() -> str:
    """A table of the file's top level, then one for each model, and the heads' options."""
    demo = Lab.read(DEMO)
    kinds = checks.SECTIONS | registry.sections(demo)
    names = [name for name in [*demo.values, *kinds] if name not in Shared.model_fields]
    sections = {name: (kinds[name], None) for name in names}
    whole = create_model("Whole", __base__=Shared, **sections).model_json_schema(
        schema_generator=_Described
    )
    models, places = whole["$defs"], {}
    for name, place in _uses(whole, models):
        places.setdefault(name, []).append(place)
    parts = ["## The top level", whole["description"], _table(whole, optional=sections)]
    for name, (first, *others) in places.items():
        parts.append(f"## `{first}` {{#{name}}}")
        if others:
            parts.append(f"Also for {', '.join(f'`{place}`' for place in others)}.")
        parts += [models[name]["description"], _table(models[name])]
    for name, head in HEADS.items():
        schema = head.model_json_schema()
        parts += [f"## `heads.{name}`", schema["description"]]
        if schema["properties"]:
            parts.append(_table(schema))
    return "\n\n".join(filter(None, parts))


def _uses(schema: Schema, models: Schema, place: str = "") -> Iterator[tuple[str, str]]:
    """Each model within `schema`, and the dotted name under which it is written."""
    if "$ref" in schema:
        yield (name := _model(schema)), place
        schema = models[name]
    for key, inner in schema.get("properties", {}).items():
        yield from _uses(inner, models, f"{place}.{key}".lstrip("."))
    for inner in _inner(schema):
        yield from _uses(inner, models, f"{place}.NAME" if inner is _values(schema) else place)


def _table(model: Schema, optional: Container[str] = ()) -> str:
    rows = ["| Name | Type | Default | Limits |", "|:--|:--|:--|:--|"]
    for name, field in model["properties"].items():
        if name in model.get("required", ()):
            default = "required"
        elif name in optional:
            default = "may be left out if unused"
        else:
            default = f"`{json.dumps(field['default'])}`"
        rows.append(f"| `{name}` | {_type(field)} | {default} | {_limits(field)} |")
    return "\n".join(rows)


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        return f"[section](#{_model(schema)})"
    if "anyOf" in schema:
        return " or ".join(_type(one) for one in schema["anyOf"])
    if choices := _choices(schema):
        return f"one of {choices}" if "," in choices else choices
    if schema.get("type") == "array":
        items = schema.get("items") or schema["prefixItems"][0]
        return f"list, each {_type(items)}"
    if schema.get("type") == "object":
        keys = _choices(schema.get("propertyNames", {})) or "names"
        values = _values(schema)
        return f"mapping of {keys} to {_type(values) if values else 'values'}"
    return "`null`" if schema.get("type") == "null" else TYPES.get(schema.get("type"), "anything")


def _limits(schema: Schema) -> str:
    own = [words.format(schema[key]) for key, words in LIMITS.items() if key in schema]
    if schema.get("minItems", 0) == schema.get("maxItems"):
        own = [f"length {schema['minItems']}"]
    each = "" if "anyOf" in schema else "each "
    found = filter(None, map(_limits, _inner(schema)))
    inner = [limits if limits.startswith(each) else each + limits for limits in found]
    return ", ".join(dict.fromkeys(own + inner))


def _choices(schema: Schema) -> str:
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return ", ".join(f"`{value}`" for value in values)


def _inner(schema: Schema) -> list[Schema]:
    """A union's alternatives, a list's items or a mapping's values."""
    single = [schema.get("items"), _values(schema)]
    return [*schema.get("anyOf", ()), *schema.get("prefixItems", ()), *filter(None, single)]


def _values(schema: Schema) -> Schema | None:
    """What a mapping holds, if that has a type."""
    kinds = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")]
    return kinds[0] if isinstance(kinds[0], dict) else None


def _model(schema: Schema) -> str:
    return schema["$ref"].rpartition("/")[2]
