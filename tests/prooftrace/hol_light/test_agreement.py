"""Exported scripts and the parser, against a real HOL Light."""

import contextlib
import json
import re

import pytest

from prooftrace.formats import sources
from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.script import Script
from prooftrace.formats.statements import Statements, core_statements
from prooftrace.hol.parser import Parser
from prooftrace.hol.terms import Abs, Bound, Comb, Const
from prooftrace.hol.types import TypeVariable
from prooftrace.problems.benchmarks import sample
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.export import export_proofs
from prooftrace.search.best_first import best_first
from prooftrace.search.contract import Budget
from tests.support.hol.oracle import oracle
from tests.support.hol.phrases import FORMS, random_phrases
from tests.support.hol.releases import require_shipped_release
from utils.files import locked


@contextlib.contextmanager
def without_replay(library):
    """Opening a corpus gives this library, which the session has already replayed from it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "load_library", lambda path, on_progress: library)
        yield


def exported(folder, corpus, library, found):
    """Return how many proofs are exported, and the script's text."""
    with without_replay(library):
        count = export_proofs(folder / "found.ml", corpus, found)
    return count, (folder / "found.ml").read_text()


def as_recorded(problems, names):
    return [(problem, problem.proof) for problem in map(problems.__getitem__, names)]


@pytest.fixture(scope="module")
def script(hol_light, library, problems, tmp_path_factory):
    """An export of proofs that a search has found, not of the recorded ones."""
    some = [problems[name] for name in sample(problems.names("test", 8), 130)]
    results = [best_first(problem, oracle, Budget(len(problem.proof))) for problem in some]
    found = [(problems[result.problem], result.proof) for result in results if result.proved]
    return exported(tmp_path_factory.mktemp("script"), BUNDLED, library, found)


def test_hol_light_checks_a_hundred_found_proofs(toplevel, script):
    count, text = script
    assert count >= 100
    assert toplevel.loadt(text)[-1] == f"checked {count} theorems"


@pytest.mark.parametrize(
    ("before", "pattern", "replacement", "complaint"),
    [
        ("", r"(?m)^(check \S+ \S+) tm\d+", r"\1 tm1", "does not give the stated theorem"),
        ("", r"(?m)^(check \S+) th\d+", r"\1 th1", "does not give the stated theorem"),
        ("", r"= EQ_MP (\S+) (\S+)", r"= EQ_MP \2 \1", "EQ_MP"),
        ("", r"(?m)^th\d+ = REFL .*$", "", "there is no th"),
        ("let TRUTH = ADD_SYM;;", "", "", "not the one that was recorded"),
        ("", r"TRUTH;;", "(mk_thm ([], `T`));;", "an axiom was added"),
    ],
    ids=["statement", "result", "step", "missing step", "premise", "axiom"],
)
def test_a_tampered_script_fails(toplevel, script, before, pattern, replacement, complaint):
    said = " ".join(toplevel.loadt(before + re.sub(pattern, replacement, script[1], count=1)))
    assert complaint in said
    assert not re.search(r"checked \d", said)


def test_the_count_is_of_what_ran(toplevel, script):
    count, text = script
    fewer = re.sub(r"(?m)^check .*$", "", text, count=3)
    assert toplevel.loadt(fewer)[-1] == f"checked {count - 3} theorems"


def test_premises_that_have_no_name_in_the_whole_core_are_obtained(
    toplevel, library, problems, tmp_path
):
    """Definitions of constants and of each kind of type, and names that later files bind again."""
    theorems = "one one_axiom PAIR_EQ NOT_SUC SUC_INJ CONSTR_REC NADD_CAUCHY HREAL_LE_REFL"
    theorems += " REAL_ADD_SYM HD OUTL option_INJ ADD"
    names = [name for name in problems.names() if name.split("/")[0] in theorems.split()]
    _, text = exported(tmp_path, BUNDLED, library, as_recorded(problems, names))
    for way in ("= declared", "of_type", "snd num_tydef", "snd real_tybij", "SPEC_ALL list_RECUR"):
        assert way in text.partition("end;;")[2]
    assert toplevel.loadt(text)[-1] == f"checked {len(names)} theorems"


@pytest.fixture(scope="module")
def development(recording, session_folder, tmp_path_factory, request):
    """An export of all the development's proofs. Only one worker replays the recording for it."""
    kept = session_folder / "development.json"
    with locked(kept.with_suffix(".lock"), "another worker to export the development"):
        if not kept.exists():
            recorded = request.getfixturevalue("recorded")
            folder = tmp_path_factory.mktemp("development")
            with without_replay(recorded):
                problems = extract(recording, folder, 64)
            found = as_recorded(problems, problems.names())
            kept.write_text(json.dumps(exported(folder, recording, recorded, found)))
    return json.loads(kept.read_text())


def test_a_script_of_a_development_loads_its_files_and_checks_each_proof(development):
    count, text = development
    assert re.findall(r'Prooftrace_export\.load ".*/(.*)"', text) == ["main.ml", "notations.ml"]
    assert len(re.findall(r"(?m)^check ", text)) == count > 0


@pytest.mark.parametrize("before", ["", "let other_work = `f x`, genvar bool_ty;;"])
def test_a_script_loads_the_users_files_and_keeps_odd_names(toplevel, development, before):
    count, text = development
    said = toplevel.loadt(before + text)
    assert said[-1] == f"checked {count} theorems"
    for name in ("LEMMA~1/1", "Trees.MIRROR_INJ/1", "GRAFT_LE/1", "MIRROR_MIRROR/1"):
        assert any(line.startswith(f"{name}: |- ") for line in said)
    assert any(line.startswith('ODD_NAMES/1: |- a "b" `c` \\d *) é =') for line in said)


def test_a_script_fails_if_the_users_file_does(toplevel, development, tmp_path):
    (tmp_path / "main.ml").write_text('failwith "broken";;')
    for file in ("main.ml", "gone.ml"):
        text = re.sub(r'"[^"]*main\.ml"', f'"{tmp_path / file}"', development[1])
        said = " ".join(toplevel.loadt(text))
        assert "Error in included file" in said
        assert not re.search(r"checked \d", said)


_DUMP = r"""
type_invention_warning := false;;
let rec of_type = function
  | Tyvar name -> name
  | Tyapp (name, types) -> name ^ "<" ^ String.concat "," (map of_type types) ^ ">";;
let rec of_term bound = function
  | Var (name, ty) as v ->
      if mem v bound then string_of_int (index v bound) else "v " ^ name ^ ":" ^ of_type ty
  | Const (name, ty) -> "c " ^ name ^ ":" ^ of_type ty
  | Comb (f, x) -> "(" ^ of_term bound f ^ " " ^ of_term bound x ^ ")"
  | Abs (v, body) -> "[" ^ of_type (type_of v) ^ " " ^ of_term (v :: bound) body ^ "]";;
let dump text =
  Format.printf "term %s@." (try of_term [] (parse_term text) with Failure cause -> cause);;
"""


def dump_type(ty):
    if isinstance(ty, TypeVariable):
        return ty.name
    return f"{ty.operator.name}<{','.join(map(dump_type, ty.arguments))}>"


def dump(term):
    match term:
        case Comb():
            return f"({dump(term.function)} {dump(term.argument)})"
        case Abs():
            return f"[{dump_type(term.domain)} {dump(term.body)}]"
        case Bound():
            return str(term.index)
        case Const():
            return f"c {term.constant.name}:{dump_type(term.type)}"
    return f"v {term.name}:{dump_type(term.type)}"


def renumbered(text):
    invented = {}
    return re.sub(r"\?\d+", lambda found: invented.setdefault(found[0], f"?{len(invented)}"), text)


def disagreements(toplevel, texts):
    said = toplevel.loadt(_DUMP + "".join(f"let () = dump {json.dumps(t)};;\n" for t in texts))
    theirs = [renumbered(line[5:]) for line in said if line.startswith("term ")]
    ours = [renumbered(dump(core_statements().parser.term(text))) for text in texts]
    return [text for text, a, b in zip(texts, ours, theirs, strict=True) if a != b]


def test_each_form_is_parsed_as_hol_light_parses_it(toplevel):
    assert disagreements(toplevel, [*FORMS, *random_phrases(300)]) == []


def test_goals_from_its_libraries_are_parsed_as_hol_light_parses_them(toplevel, shared_data):
    lines = (shared_data / "goals.jsonl").read_text().splitlines()
    assert len(lines) == 200
    assert disagreements(toplevel, [json.loads(line)["goal"] for line in lines]) == []


def test_hol_light_reads_an_exact_text_as_its_own_theorem(toplevel):
    core = core_statements()
    texts = {n: core.parser.unparse(s.conclusion, s.binder_names) for n, s in core.theorems.items()}
    texts = {name: text for name, text in texts.items() if not re.search(r"\?\d", text)}
    same = 'let same n t = if aconv (concl (assoc n !theorems)) (parse_term t) then report "same";;'
    calls = [f'let () = same "{name}" {json.dumps(text)};;' for name, text in texts.items()]
    assert toplevel.loadt("\n".join([same, *calls])).count("same") == len(texts) > 2_000


def test_a_recorded_development_is_parsed_in_its_own_notation(recorded):
    parser = Parser(recorded.theory, recorded.notation)
    stated = recorded.labelled()["LEAVES_GRAFT"].statement[1]
    assert parser.term("!a b:tree. leaves (a graft b) = leaves a + leaves b") is stated


def test_the_shipped_statements_are_those_of_a_fresh_recording(hol_light, recorded):
    require_shipped_release(hol_light)
    core, fresh = core_statements(), Statements.of(recorded).theorems
    for name, statement in core.theorems.items():
        assert dump(statement.conclusion) == dump(fresh[name].conclusion)
        assert statement.uses == fresh[name].uses


def test_a_premise_is_taken_from_a_release_that_quantifies_more(toplevel):
    recorded = core_statements().parser.term("!n:num. m + n = n + m")
    script = Script({})
    sequent = frozenset(), recorded
    script.check("GOAL", sequent, script.taken("ADD_SYM", sequent))
    assert toplevel.loadt(script.text([]))[-1] == "checked 1 theorems"
