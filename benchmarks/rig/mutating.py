"""Random changes to a file that know its structure, so that most get past a reader's first test."""

import copy
import json
import re
from random import Random
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
import zstandard

_BLANK_CHECKSUM = "0" * 16
_WORD = re.compile(rb"[\w']+|[ \t]+|.", re.DOTALL)
_ODD_WORDS = [
    *(bytes([byte]) for byte in b'\0\t\n\r\x0b\x1a "#%()*,-./0:;[\\]_`cp{|}\xe9'),
    *"\ufeff \u2028 \u0663 \u00b2 -1 -0 +1 1.0 1e9 2147483648 null \\ud800 \\n".encode().split(),
    b"9" * 5000,
]
_ODD_VALUES: list[Any] = [
    *(None, True, 0, 1, -1, 2, 0.5, 1.0, 2**31, 2**64, 10**400, 1e308, float("nan")),
    *("", " ", "1", "=", "a\0b", "\ud800", "~", "x" * 5000, [], [[]], [True], ["1"], {}, {"": 1}),
]


def in_bytes(random: Random, content: bytes) -> bytes:
    """Flip one bit, as a bad disk does, or one time in eight cut the file short."""
    at = random.randrange(len(content))
    flipped = bytes([content[at] ^ 1 << random.randrange(8)]) + content[at + 1 :]
    return content[:at] + random.choice([b"", *[flipped] * 7])


def in_text(random: Random, content: bytes) -> bytes:
    """Drop, replace, copy or repeat a few words or lines."""
    by_lines = random.random() < 0.4
    parts = content.splitlines(keepends=True) if by_lines else _WORD.findall(content)
    if not parts:
        return random.choice(_ODD_WORDS)
    at = random.randrange(len(parts))
    other = random.randrange(len(parts))
    length = random.choice([1, 1, 1, 2, 3, 8])
    own = parts[at : at + length]
    borrowed = parts[other : other + length]
    odd = random.choice(_ODD_WORDS)
    changes = [[], borrowed, borrowed + own, [odd], [odd, *own], own * 3000]
    (new,) = random.choices(changes, weights=[20, 40, 20, 10, 10, 0.3])
    drops_the_rest = random.random() < 0.02
    end = len(parts) if drops_the_rest else at + length
    return b"".join([*parts[:at], *new, *parts[end:]])


def in_json(random: Random, content: bytes) -> bytes:
    """Change a value of the document or of one of its lines, or else its text."""
    is_json_lines = content.count(b"}\n") > 1
    lines = content.splitlines(keepends=True) if is_json_lines else [content]
    at = random.randrange(len(lines))
    try:
        lines[at] = json.dumps(_changed(random, json.loads(lines[at]))).encode() + b"\n"
    except (ValueError, RecursionError):
        return in_text(random, content)
    stays_json = random.random() < 0.6
    return b"".join(lines) if stays_json else in_text(random, content)


def in_stored(random: Random, content: bytes) -> bytes:
    """Change the header or a column of one of our binary files, and put its checksum right."""
    blob = zstandard.decompress(content)
    table_length = int.from_bytes(blob[:8], "little")
    table = json.loads(blob[8 : 8 + table_length])
    envelope = json.loads(table["__metadata__"]["header"])
    del envelope["checksum"]
    arrays = safetensors.numpy.load(blob)
    name = random.choice(sorted(arrays))
    column = arrays.pop(name).copy()
    draw = random.random()
    if draw < 0.4:  # a value of the header
        envelope = dict(_changed(random, [envelope], depth=1)[0])
    elif draw < 0.97 and column.size:  # a number in the column
        at = random.randrange(len(column))
        near = random.choice(column.tolist())
        column[at] = random.choice([near, near, near, at - 1, at, 0, -1, -2, 2**31 - 1])
    else:  # the column's shape or type
        column = random.choice([column[1:], column[:0], column[None], column.astype(np.float32)])
    keeps_column = random.random() < 0.99
    if keeps_column:
        arrays[name] = column
    header = json.dumps({"checksum": _BLANK_CHECKSUM, **envelope}, separators=(",", ":"))
    blob = safetensors.numpy.save(arrays, {"header": header})
    checksum = xxhash.xxh3_64_hexdigest(blob)
    return zstandard.compress(blob.replace(_BLANK_CHECKSUM.encode(), checksum.encode(), 1))


def _changed(random: Random, document: Any, depth: int = 0) -> Any:
    """Drop a part that lies deeper than `depth`, or replace it by another or by an odd value."""
    holder = [document]
    slots: list[tuple[Any, Any, int]] = [(holder, 0, 0)]  # container, key, depth
    for parent, key, level in slots:  # It grows as it is walked.
        part = parent[key]
        if isinstance(part, dict | list):
            keys = part if isinstance(part, dict) else range(len(part))
            slots += [(part, inner, level + 1) for inner in keys]
    deep = [(parent, key, level) for parent, key, level in slots if level > depth]
    (parent, key, _), (other, other_key, _) = random.choices(deep or slots, k=2)
    value = parent[key]
    draw = random.random()
    if draw < 0.15 and parent is not holder:
        del parent[key]
    elif draw < 0.45 and isinstance(value, str):
        parent[key] = in_text(random, value.encode(errors="replace")).decode(errors="replace")
    elif draw < 0.45 and isinstance(value, int):
        parent[key] = value + random.choice([-2, -1, 1, 2])
    elif draw < 0.65:
        parent[key] = copy.deepcopy(other[other_key])
    else:
        parent[key] = copy.deepcopy(random.choice(_ODD_VALUES))
    return holder[0]
