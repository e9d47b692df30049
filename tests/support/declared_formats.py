"""Which formats the source declares, and which a stored file or folder is in."""

import ast
import importlib
import json
import re
from pathlib import Path

import zstandard

ROOT = Path(__file__).parents[2]
PACKAGES = "prooftrace", "sat", "th2vec", "utils"

# As places among the arguments.
_NAME_AND_VERSION = {"Format": (0, 1), "refuse_newer": (1, 3), "document_of": (3, 4)}


def declared_formats():
    """Each one's current version, by its name."""
    versions = {}
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for call in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(call, ast.Call) and (places := _NAME_AND_VERSION.get(_called(call))):
                if module.startswith("utils.storage.") and _called(call) != "Format":
                    continue  # These pass on their callers' formats.
                names = vars(importlib.import_module(module))
                name, version = (eval(ast.unparse(call.args[at]), names) for at in places)
                versions[name] = version
    return versions


def envelopes_in(place):
    """The format and the version that each binary file claims."""
    for path in filter(Path.is_file, [place, *place.rglob("*")]):
        if (content := path.read_bytes()).startswith(zstandard.FRAME_HEADER):
            content = zstandard.decompress(content)
        if re.match(rb'.{8}\{"__metadata__"', content, re.DOTALL):
            table = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            envelope = json.loads(table["__metadata__"]["header"])
            yield envelope["format"], envelope["version"]


def _called(call):
    return ast.unparse(call.func).rpartition(".")[2]
