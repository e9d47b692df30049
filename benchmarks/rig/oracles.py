"""Each function reads a file as a command would, and checks the result in a second way.

It returns what was read, raises InputError for a refusal, and fails an assertion for a misreading.
"""

import itertools
import json
import re
from pathlib import Path
from typing import Any

from pysat.formula import CNF

from prooftrace.commands.data import SCHEMA
from prooftrace.formats.dump.terms import TermReader
from prooftrace.formats.library import Library, replay, to_corpus
from prooftrace.formats.sources import open_library
from prooftrace.formats.statements import Statements, core_statements
from prooftrace.hammer.batch import read_goals
from prooftrace.hol.parser import ParseError
from prooftrace.hol.printer import MAX_NODES, Printer
from prooftrace.viewer.spec import Spec
from sat.dimacs import read_dimacs
from th2vec.features import feature_pairs
from th2vec.grammar import constants_in, parts_of
from th2vec.holstep.parts import dataset_of
from utils.archives import members_in
from utils.config import Config
from utils.errors import InputError
from utils.train.sources import read_text


def config(path: Path) -> object:
    loaded = Config.load(SCHEMA, path)
    plain = json.loads(path.read_bytes())
    for key, value in loaded.stated.items():
        assert _is_same(value, plain[key]) or value == str(Path(plain[key]).expanduser()), key
    assert Config.from_json(SCHEMA, loaded.to_json()).checked().values == loaded.values
    return loaded.values


def spec(path: Path) -> object:
    read = Spec.read(path)
    SCHEMA.clean(read.overrides(), path)
    plain = json.loads(path.read_bytes())
    if not isinstance(plain.get("budget", {}), dict):
        plain["budget"] = {"steps": plain["budget"]}
    assert _is_same(read.model_dump(exclude_unset=True), plain)
    return read


def goals(path: Path) -> object:
    entries = read_goals(path)
    assert [entry.goal for entry in entries] == [json.loads(line)["goal"] for line in _lines(path)]
    return entries


def dimacs(path: Path) -> object:
    """Compare with python-sat. It takes each line for a clause, so it gets them one to a line."""
    formula, label = read_dimacs(path)
    lines = (re.split(r"^c|\sc\b|\x1a", line)[0] for line in _lines(path))
    _, _, variables, count, *words = " ".join(lines).partition("%")[0].split()
    text = "".join("0\n" if word == "0" else f"{word} " for word in words)
    clauses = CNF(from_string=text).clauses
    assert (formula.variables, len(clauses)) == (int(variables), int(count))
    assert list(formula.clauses()) == clauses
    return formula.variables, clauses, label


def library(path: Path) -> object:
    """Read a corpus, a dump or an article, and have the kernel check it again as a corpus."""
    read = open_library(path)
    assert _shown(replay(to_corpus(read))) == _shown(read)
    if path.suffix == ".art":
        assert len(read.named) == _lines(path).count("thm")
    elif path.stem == "prooftrace":  # Again, with no expected term to step over.
        lines = _lines(path.with_suffix(".theorems"))
        spelled = (json.loads(re.sub(r"\\\d", "?", line))["th"]["cc"] for line in lines)
        stated = {TermReader(read).read_term(text) for text in spelled if "?" not in text}
        assert stated <= {theorem.conclusion for theorem in read.theorems}
    Statements.of(read)
    return _shown(read)


def statements(path: Path) -> object:
    read = Statements.read(path)
    again = path.with_suffix(".again")
    read.write(again)
    shown = [read.show(name) for name in read.theorems]
    assert list(map(Statements.read(again).show, read.theorems)) == shown
    return [*shown, *(read.parser.unparse(each.conclusion) for each in read.theorems.values())]


def holstep(path: Path) -> object:
    data = dataset_of(members_in(path))
    lines = _lines(path)
    assert data.useful.tolist() == [line[0] == "+" for line in lines if line[0] in "+-"]
    formulas = [data.formulas[row] for row in range(len(data.formulas))]
    words = " ".join(line for line in lines if line[0] == "T").replace("\0", " ").split()
    written = {word[1:] for word in words if word[0] == "c"}
    assert written - {"==>"} == set(constants_in(itertools.chain(*formulas))) - {"==>"}
    assert all(sum(parts_of(token)[1] for token in each) == len(each) - 1 for each in formulas)
    feature_pairs(data.formulas.forest, data.formulas.forest.owners)
    return data.names, formulas


def term(path: Path) -> object:
    """Parse a term, and check that its exact text parses as the very same term."""
    parser = core_statements().parser
    try:
        parsed = parser.parse(read_text(path))
    except ParseError as error:
        raise InputError(f"{path}: {error}") from None
    Printer(parser.notation).term(*parsed)
    exact = parser.unparse(*parsed)
    if "..." not in exact and parsed.term.size < MAX_NODES:
        assert parser.term(exact) is parsed.term
    return parsed


def packed(path: Path) -> object:
    """Read a file that has a checksum. The caller compares the result with the intact file's."""
    if ".cnf" in path.name:
        formula, label = read_dimacs(path)
        return formula.variables, list(formula.clauses()), label
    if ".tar" in path.name or path.suffix == ".zip":
        return [(member.path, member.read()) for member in members_in(path)]
    return _shown(open_library(path))


def _shown(library: Library) -> list[str]:
    show = Printer(library.notation).sequent
    named = [show(each.statement, each.binder_names) for each in library.named[:100]]
    return [*named, *map(Printer(library.notation, explicit=True).sequent, library.theory.axioms)]


def _is_same(ours: Any, plain: Any) -> bool:
    """Compare as JSON, in which 64.0 is 64, and true is not 1."""
    values = (json.loads(json.dumps(each), parse_int=float) for each in (ours, plain))
    return len({json.dumps(value, sort_keys=True) for value in values}) == 1


def _lines(path: Path) -> list[str]:
    """Return the lines that are not blank, as Python's own text files give them."""
    text = path.read_text(json.detect_encoding(path.read_bytes()), "replace")
    return [line.strip() for line in text.split("\n") if line.strip()]
