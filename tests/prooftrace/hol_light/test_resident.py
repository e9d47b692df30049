"""The resident HOL Light, on a core that is cut short."""

import contextlib
import os
import stat
from pathlib import Path

import psutil
import pytest

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hol_light.described import goals_in, statements_of
from prooftrace.hol_light.resident import Resident, stop_residents
from prooftrace.hol_light.session import GoneError, Limit
from prooftrace.hol_light.sources import Source, sources_of
from tests.support.hol.residents import short_residents
from tests.support.processes import eventually, is_running
from utils.errors import InputError

FIRST = "let FIRST_LEMMA = prove(`!x:A. x = x`, GEN_TAC THEN REFL_TAC);;\n"

# Theorems that the shipped statements lack, word differently, and have in another order.
LATER_RELEASE = """
let ADD_SYM = REFL `T`;;
let NEWER = GEN `q:bool` (REFL `q:bool`);;
let EQ_REFL = REFL `F`;;
"""


@pytest.fixture(scope="module", autouse=True)
def short(hol_light, tmp_path_factory):
    with short_residents(hol_light, tmp_path_factory.mktemp("short"), "later.ml", LATER_RELEASE):
        yield


@pytest.fixture
def session():
    with Resident(memory=128).connect() as session:
        yield session


def apply(session, tactic, limit):
    goal = session.attempt("parse", Limit.only(), "!x:A. x = x").fields[1]
    return session.attempt("apply", limit, goal, tactic)


def own_theorems(*files, before=None):
    with Resident(sources_of(files, before)).connect() as session:
        return [name for name, each in statements_of(session).theorems.items() if not each.file]


def core_of(session):
    return psutil.Process(session.pid).parent()


@pytest.mark.parametrize(
    ("tactic", "limit", "verdict"),
    [
        ("let rec f () = try f () with _ -> f () in f ()", Limit.only(0.1), "stopped"),
        ("let rec f l = f [1; hd l] in f [0]", Limit(0.05, 200), "stopped"),
        ("let rec f l = f (Bytes.create 9999 :: l) in f []", Limit.only(200), "failed"),
        ("Unix.kill (Unix.getpid ()) Sys.sigsegv; ALL_TAC", Limit.only(), "crashed"),
        ("exit 0", Limit.only(), "crashed"),
        ("NO_SUCH_TAC", Limit.only(), "failed"),
    ],
)
def test_a_tactic_that_loops_or_crashes_costs_that_attempt_alone(session, tactic, limit, verdict):
    assert apply(session, tactic, limit).verdict == verdict
    assert apply(session, "GEN_TAC THEN REFL_TAC", Limit.only()).is_closed


def test_a_series_outlives_a_loop_and_its_effects_end_with_it(session):
    goal = session.attempt("parse", Limit.only(), "!x:A. x = x").fields[1]

    def in_series(tactic):
        session.begin_in_series(Limit(0.1, 100.0), goal, tactic)
        return session.finish().verdict

    declare = '(new_constant ("fresh", bool_ty); GEN_TAC)'
    assert [in_series(declare) for _ in range(2)] == ["done", "failed"]
    assert apply(session, declare, Limit.only()).verdict == "done"
    assert in_series("REPEAT ALL_TAC") == "stopped"
    assert in_series(declare) == "done"


@pytest.mark.parametrize(
    ("tactic", "reason"),
    [("CHEAT_TAC", "added axiom"), ("fun _ -> null_meta, [], K (K TRUTH)", "something else")],
)
def test_a_cheat_closes_no_goal(session, tactic, reason):
    assert reason in apply(session, f"({tactic})", Limit.only()).reason


def test_a_script_must_prove_the_very_goal(session):
    goal = session.attempt("parse", Limit.only(), "!x:A. x = x").fields[1]
    scripts = ["GEN `y:A` (REFL `y:A`)", "ASSUME `!x:A. x = x`", "GEN `x:bool` (REFL `x:bool`)"]
    replies = [session.attempt("replay", Limit.only(), goal, script) for script in scripts]
    assert [reply.is_closed for reply in replies] == [True, False, False]


def test_an_attempt_leaves_nothing_behind_and_costs_the_same_each_time(session):
    tactic = '(new_constant ("fresh", bool_ty); GEN_TAC)'
    replies = [apply(session, tactic, Limit.only()) for _ in range(3)]
    assert len({(reply.verdict, reply.effort) for reply in replies}) == 1
    [subgoal] = goals_in(replies[0], statements_of(session).theory)
    assert subgoal.conclusion.argument.name == "x"


def test_the_core_is_offered_as_this_hol_light_states_and_orders_it(session):
    statements = statements_of(session)
    *_, changed, new, moved = statements.theorems.values()
    assert (changed.name, new.name, moved.name) == ("ADD_SYM", "NEWER", "EQ_REFL")
    assert (statements.show("ADD_SYM"), changed.file) == ("|- T <=> T", "arith.ml")
    assert (statements.show("NEWER"), new.file) == ("|- !q. q <=> q", "hol.ml")
    index = LemmaIndex(statements)
    assert [name in index.before("NEWER") for name in ("ADD_SYM", "EQ_REFL")] == [True, False]
    assert "NEWER" in index.before("EQ_REFL")


def test_only_its_user_can_reach_the_socket(session):
    [path] = Path(os.environ["XDG_RUNTIME_DIR"]).glob("*/core-*.socket")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    path.parent.chmod(0o755)
    try:
        with pytest.raises(InputError, match="others can reach it"):
            Resident()
    finally:
        path.parent.chmod(0o700)


def test_an_edited_file_is_loaded_again_and_the_core_is_not(tmp_path, session):
    main, needed, log = tmp_path / "main.ml", tmp_path / "it's (*.ml", tmp_path / "log"
    needed.write_bytes(b"\xef\xbb\xbf" + FIRST.replace("\n", "\r\n").encode())
    main.write_text(f'#use "hol.ml";;\nneeds "{needed.name}";;\nSys.command "echo >> {log}";;\n')
    assert own_theorems(main) == own_theorems(main) == ["FIRST_LEMMA"]
    assert log.read_text() == "\n"
    needed.write_text(FIRST + "let TRUTH = FIRST_LEMMA;;")
    assert own_theorems(main) == ["FIRST_LEMMA", "TRUTH"]
    with Resident().connect() as again:
        assert core_of(again) == core_of(session)


def test_a_file_is_loaded_up_to_a_name_and_the_rest_need_not_parse(tmp_path):
    path = tmp_path / "draft.ml"
    path.write_text(f"(* let NEXT_LEMMA = ;; *)\n{FIRST}let NEXT_LEMMA = prove(`oh")
    assert own_theorems(path, before="NEXT_LEMMA") == ["FIRST_LEMMA"]
    assert own_theorems(path, before="FIRST_LEMMA") == []
    with pytest.raises(InputError, match=r"draft\.ml: line 3, in NEXT_LEMMA: HOL Light could not"):
        own_theorems(path)


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ('let s = ";; let X1 = ";; let A1,X1 = f;;', " let A1,X1 = f;;"),
        ("let t = `(*) ;; let X1 =`;;(* (* *) *)let\n[X1] = l", "(* (* *) *)let\n[X1] = l"),
        ("let c = '\"';; let Y1 = let X1 = 1 in X1;; let X1 = c", " let X1 = c"),
        ("let X1' = 1;; let X11 = 2;;", None),
    ],
)
def test_a_name_is_found_only_where_a_phrase_binds_it(tmp_path, text, rest):
    (path := tmp_path / "file.ml").write_text(text)
    assert sources_of([path], "X1") == [Source(path, rest and text.rindex(rest))]


def test_a_cut_holds_for_a_file_that_an_earlier_one_loads(tmp_path):
    main, draft = tmp_path / "main.ml", tmp_path / "draft.ml"
    main.write_text('needs "draft.ml";;')
    draft.write_text(f"{FIRST}let NEXT_LEMMA = FIRST_LEMMA;;")
    assert own_theorems(main, draft, before="NEXT_LEMMA") == ["FIRST_LEMMA"]


def test_a_file_that_loops_is_given_up_once_it_has_been_edited(tmp_path, processes):
    (path := tmp_path / "loop.ml").write_text('open_out "begun";; while true do () done;;')
    command = processes.start("prooftrace_prove", "T", f"--load={path}")
    eventually((tmp_path / "begun").exists, "the file to begin loading")
    command.process.kill()
    path.write_text(FIRST)
    with contextlib.chdir(tmp_path):
        assert own_theorems(path) == ["FIRST_LEMMA"]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("let BAD = prove\n (`F`,\n  REFL_TAC);;", "line 5, in BAD", 'Failure "REFL_TAC'),
        ("let BAD = prove\n (`F`,\n  NO_SUCH_TAC);;", "line 7, in BAD", "Unbound value NO_SUCH"),
        ("let BAD = prove\n (`F`,\n  ACCEPT_TAC `F`);;", "line 7, in BAD", "This expression has"),
        ("let BAD = prove\n (`F`,\n  ALL_TAC THEN);;", "line 7, in BAD", "Parse error"),
        ("let BAD = prove\n (`F,\n  ALL_TAC);;", "line 6, in BAD", "Lexing error"),
        ("let A = 1;; let BAD,WORSE = CONJ_PAIR TRUTH;;", "line 5, in BAD", "Failure"),
        ("let A = 1;; (* never closed", "line 5", "Lexing error"),
        ("\nTRANS TRUTH TRUTH;;", "line 6", 'Failure "TRANS"'),
        ('needs "absent.ml";;', "line 5", "no such file: absent.ml"),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("latin-1", "\n"), ("utf-8-sig", "\r\n")])
def test_a_load_error_has_its_file_line_and_theorem(
    tmp_path, text, place, cause, encoding, newline
):
    before = "(* é;;\nlet NOT_THIS = *) let GOOD = REFL `T /\\\n T`;;\n\n"
    (tmp_path / "wrong.ml").write_text(before + text, encoding, newline=newline)
    (tmp_path / "main.ml").write_text('let MAIN = TRUTH;;\nneeds "wrong.ml";;')
    with pytest.raises(InputError) as error:
        own_theorems(tmp_path / "main.ml")
    assert str(error.value).startswith(f"wrong.ml: {place}: HOL Light could not load it: {cause}")


def test_files_are_found_on_the_load_path_and_cut_there(tmp_path, monkeypatch):
    for folder, name in (("one", "main"), ("two", "draft"), ("three", "draft")):
        (tmp_path / folder).mkdir()
        text = f"let IN_{folder.upper()} = TRUTH;; let NEXT_{name.upper()} = TRUTH;;"
        (tmp_path / folder / f"{name}.ml").write_text(text)
    (tmp_path / "one" / "main.ml").write_text('needs "draft.ml";;')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLLIGHT_LOAD_PATH", f"{tmp_path}/one:two")
    assert own_theorems(Path("main.ml")) == ["IN_TWO", "NEXT_DRAFT"]
    assert own_theorems(Path("main.ml"), Path("draft.ml"), before="NEXT_DRAFT") == ["IN_TWO"]
    monkeypatch.setenv("HOLLIGHT_LOAD_PATH", f"{tmp_path}/one:three")
    assert own_theorems(Path("main.ml")) == ["IN_THREE", "NEXT_DRAFT"]


CHEATS = r"""
let STEP = EQ_MP (REFL `T = F`);;
let CHEATED = prove(`T = F`, CHEAT_TAC);;
let MADE = mk_thm([], `!x:A. ~(x = x)`);;
let STATED = new_axiom `!t:A->B. (\x. t x) = t`;;
let LISTED = last (axioms ());;
let UNNAMED = SYM (mk_thm([], `F = T`));;
let REMOTE = INST_TYPE [`:bool`,`:A`] (GEN `p:bool` (DISCH `p:bool` (CONJ (STEP CHEATED) MADE)));;
let DISCHARGED = MP (DISCH `T = F` CHEATED) UNNAMED;;
let ABSTRACTION,REPRESENTATION =
  new_basic_type_definition "empty" ("mk_empty","dest_empty") (mk_thm([], `(\b:bool. F) T`));;
let HONEST = prove(`!x:A. x = x`, GEN_TAC THEN REFL_TAC);;
let DEFINED = new_basic_definition `same = \x:empty. x`;;
let TRUTH = EQ_MP (SYM CHEATED) (EQ_MP CHEATED TRUTH);;
if hyp REMOTE <> [] || fst (dest_thm REMOTE) <> [] then failwith "the marks show" else ();;
"""


@pytest.fixture(scope="module")
def cheating(tmp_path_factory):
    (path := tmp_path_factory.mktemp("cheats") / "cheats.ml").write_text(CHEATS)
    return Resident(sources_of([path]))


def test_a_theorem_knows_the_added_axioms_that_it_rests_on_at_any_remove(cheating):
    with cheating.connect() as session:
        statements = statements_of(session)
    own = [each for each in statements.theorems.values() if not each.file]
    cheated, made, unnamed = "|- T <=> F", "|- !x. ~(x = x)", "|- F <=> T"
    shown = {each.name: statements.show_axioms(each.axioms) for each in own}
    assert len(shown.pop("STATED")) == 1
    assert shown.pop("ABSTRACTION") == shown.pop("REPRESENTATION") != []
    assert shown == {
        "CHEATED": [cheated],
        "MADE": [made],
        "LISTED": [cheated],
        "UNNAMED": [unnamed],
        "REMOTE": [cheated, made],
        "DISCHARGED": [cheated, unnamed],
        "HONEST": [],
        "DEFINED": [],
        "TRUTH": [cheated],
    }


@pytest.mark.parametrize(
    "tactic",
    [
        "CONTR_TAC (EQ_MP CHEATED TRUTH)",
        "MP_TAC CHEATED",
        "ASSUME_TAC MADE THEN CONTR_TAC (MP (NOT_ELIM (SPEC_ALL MADE)) (REFL `x:A`))",
    ],
)
def test_a_step_that_uses_an_added_axiom_is_refused_unless_its_session_allows(cheating, tactic):
    with cheating.connect() as allowing, cheating.connect() as session:
        allowing.send(["allow_axioms"])
        assert apply(allowing, tactic, Limit.only()).verdict == "done"
        assert "rests on an added axiom" in apply(session, tactic, Limit.only()).reason
        assert apply(session, "MATCH_ACCEPT_TAC HONEST", Limit.only()).is_closed


def test_a_hol_light_that_changes_in_place_gets_a_resident_of_its_own():
    loader = Path(os.environ["HOLLIGHT_DIR"]) / "hol.ml"
    before, text = Resident().identity, loader.read_text()
    try:
        loader.write_text(f"{text}(* A later release. *)")
        assert Resident().identity != before
    finally:
        loader.write_text(text)
    assert Resident().identity == before


def test_it_stops_on_request_and_when_idle(session, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)  # As in conda's and uv's Pythons.
    core = core_of(session)
    assert stop_residents() >= 1
    assert not is_running(core)
    with pytest.raises(GoneError):
        apply(session, "ALL_TAC", Limit.only())
    with Resident(idle_minutes=0.01).connect() as again:
        core = core_of(again)
        assert apply(again, "(Unix.sleep 2; GEN_TAC THEN REFL_TAC)", Limit.only()).is_closed
        assert is_running(core)
    eventually(lambda: not is_running(core), "the idle HOL Light to stop")
