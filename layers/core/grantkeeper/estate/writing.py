"""Writes a document as YAML that people can review, and that loads back the same here and elsewhere."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

WIDTH = 110
REVIEW = "REVIEW: this gives admin rights"

_PLAIN = re.compile(r"[A-Za-z_][\w./@+-]*( [\w./@+-]+)*", re.ASCII)
_YAML_KEYWORDS = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))


def to_yaml(fields: Mapping[str, Any], comment_for: Callable[[Any], str | None] = lambda item: None) -> str:
    """`comment_for` may give a comment to put above an item of one of the document's lists."""
    lines = []
    for key, value in fields.items():
        if isinstance(value, list | tuple) and value:
            lines.append(f"{flow(key)}:")
            for item in value:
                if comment := comment_for(item):
                    lines.append(f"  # {comment}")
                lines += item_lines(item, "  ")
        elif isinstance(value, str) and _fits_a_block(value):
            lines += [f"{flow(key)}: |", *(line and f"  {line}" for line in value.split("\n")[:-1])]
        else:
            lines.append(f"{flow(key)}: {flow(value)}")
    return "\n".join(lines) + "\n"


def _fits_a_block(text: str) -> bool:
    """Whether it is whole lines, which `|` gives back exactly."""
    is_plain = text.replace("\n", "").replace("\t", "").isprintable()
    return is_plain and text == text.strip() + "\n" and len(text) > 1


def item_lines(item: Any, indent: str, *, as_block: bool = False) -> Iterator[str]:
    line = f"{indent}- {flow(item)}"
    if (len(line) <= WIDTH and not as_block) or not isinstance(item, dict):
        yield line
        return
    for index, (key, value) in enumerate(item.items()):
        start = f"{indent}{'  ' if index else '- '}{flow(key)}:"
        line = f"{start} {flow(value)}"
        if len(line) <= WIDTH or not (isinstance(value, list | tuple) and value):
            yield line
        else:
            yield start
            for inner in value:
                yield from item_lines(inner, indent + "    ")


def flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and value.lower() not in _YAML_KEYWORDS:
        return str(value)
    if value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return f'"{"".join(map(_escaped, value))}"'


def _escaped(char: str) -> str:
    """Escapes a control character by its code point, since the loader reports `\\t` as a mistake."""
    if char.isprintable():
        return f"\\{char}" if char in '"\\' else char
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"
