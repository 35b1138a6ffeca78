"""Decodes a file's bytes into text for the YAML parser, and adapts JSON to it."""

import json
import re

from grantkeeper.estate.types import MAX_BYTES

_STARTS_LIKE_JSON = re.compile(r'\s*+[\[{][\s\[{]*+"')
# JSON allows these in a string as they are, where YAML refuses them or takes them for line breaks.
_RAW_IN_JSON = [chr(code) for code in (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)]
_SURROGATE_PAIR = re.compile(r"(?<!\\)((?:\\\\)*+)\\u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})", re.IGNORECASE)
_COLON_ON_A_LATER_LINE = re.compile(r'"( *+[\r\n]\s*+):')
# Its last choice looks ahead before it takes anything: early Python 3.11 keeps what a failed choice took.
_UP_TO_A_COMMENT = re.compile(r"""(?:[^"'/#]++|"(?:[^"\\]++|\\.)*+"|'[^']*+'|#.*|(?=/[^/*])/)*+(?<!:)/[/*]""")


class Unparsable(Exception):
    """Nothing in the file can be used."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def decode(path: str, data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise Unparsable(f"the file is over {MAX_BYTES >> 20} MB; split it into several")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unparsable("the file is not UTF-8 or UTF-16 text; save it as UTF-8", line) from None
    return _json_as_yaml(text) if path.lower().endswith(".json") or _STARTS_LIKE_JSON.match(text) else text


def _json_as_yaml(text: str) -> str:
    """Rewrites the few JSON constructs that YAML 1.1 reads differently, keeping the line numbers."""
    # YAML would take a comment for a value.
    if ("//" in text or "/*" in text) and (comment := _UP_TO_A_COMMENT.match(text)):
        line = text.count("\n", 0, comment.end()) + 1
        raise Unparsable("JSON has no comments; remove it, or use YAML, where one begins with `#`", line)
    text = _COLON_ON_A_LATER_LINE.sub(r'":\1', text.replace("\t", " "))
    for char in _RAW_IN_JSON:
        text = text.replace(char, f"\\u{ord(char):04x}")
    return _SURROGATE_PAIR.sub(_one_escape, text) if "\\ud" in text or "\\uD" in text else text


def _one_escape(pair: re.Match[str]) -> str:
    code = 0x10000 + ((int(pair[2], 16) & 0x3FF) << 10 | int(pair[3], 16) & 0x3FF)
    return f"{pair[1]}\\U{code:08x}"
