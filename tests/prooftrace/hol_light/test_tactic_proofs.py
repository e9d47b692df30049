"""The tactic proofs that a resident records, on a core that is cut short."""

import json
from pathlib import Path

import pytest

from prooftrace.hammer.filling.loader import PartLoader
from prooftrace.hol_light.branch import branch_of
from prooftrace.hol_light.described import goals_in, statements_of
from prooftrace.hol_light.failures import LoadError
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.session import Limit
from prooftrace.hol_light.sources import sources_of
from prooftrace.hol_light.tactic_proofs.reader import REPLAYED, proofs_of
from tests.support.hol.residents import short_residents

END_OF_CORE = "let SELF = prove(`!p:bool. p = p`, GEN_TAC THEN REFL_TAC);;\n"

MINE = r"""(* Café *)
let SWAP = prove
 (`!p q. p /\ q ==> q /\ (p /\ T) /\ p = p`,
  REPEAT GEN_TAC THEN STRIP_TAC THEN CONJ_TAC THENL
   [ALL_TAC;
    CONJ_TAC THENL [CONJ_TAC THENL [ALL_TAC; ACCEPT_TAC TRUTH]; MATCH_ACCEPT_TAC SELF]] THEN
  FIRST_ASSUM (* é *)
    ACCEPT_TAC);;
let LEFT,RIGHT = (CONJ_PAIR o prove)
 (`T /\ F = F`, CONJ_TAC THEN (REFL_TAC ORELSE ACCEPT_TAC TRUTH));;
let OUTER =
  let lemma = prove(`T = T`, MATCH_ACCEPT_TAC SELF) in
  let flipped = SYM lemma in
  (prove(`T = T /\ ?p:bool. p = p`,
    CONJ_TAC THENL [ACCEPT_TAC flipped; (let t = `T` in (EXISTS_TAC t THEN REFL_TAC))]));;
"""


@pytest.fixture(scope="module", autouse=True)
def short(hol_light, tmp_path_factory):
    with short_residents(hol_light, tmp_path_factory.mktemp("short"), "last.ml", END_OF_CORE):
        yield


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    path = tmp_path_factory.mktemp("mine") / "mine.ml"
    path.write_text(MINE)
    return path


@pytest.fixture
def session(mine):
    with Resident(sources_of([mine])).connect() as session:
        yield session


def recorded(path, text=None, before=None, replays=False):
    """The proofs of a resident that has loaded the file."""
    if text is not None:
        path.write_text(text)
    with Resident(sources_of([path], before), replays=replays).connect() as session:
        return proofs_of(session)


def names(proofs):
    return [proof.name for proof in proofs]


def outline(step):
    return [step.tactic.text.split()[0], *map(outline, step.children)]


def test_the_core_and_then_the_files_are_recorded_in_order(session):
    assert [(p.names, p.lemma, p.file.name, p.line, p.in_core) for p in proofs_of(session)] == [
        (("SELF",), None, "last.ml", 1, True),
        (("SWAP",), None, "mine.ml", 2, False),
        (("LEFT", "RIGHT"), None, "mine.ml", 9, False),
        (("OUTER",), "lemma", "mine.ml", 12, False),
        (("OUTER",), None, "mine.ml", 11, False),
    ]


def test_each_subgoal_has_the_step_that_nested_then_and_thenl_gave_it(session):
    root = proofs_of(session)[1].root(session, statements_of(session).theory)
    inner = ["CONJ_TAC", ["CONJ_TAC", ["FIRST_ASSUM"], ["ACCEPT_TAC"]], ["MATCH_ACCEPT_TAC"]]
    assert outline(root) == ["REPEAT", ["STRIP_TAC", ["CONJ_TAC", ["FIRST_ASSUM"], inner]]]
    assert all(step.effort > 0 and step.seconds >= 0 for step in root.walk())


def test_a_step_s_text_turns_its_goal_into_its_subgoals(session):
    theory = statements_of(session).theory
    steps = [step for proof in proofs_of(session) for step in proof.root(session, theory).walk()]
    assert len(steps) == 19
    for step in steps:
        source = " ".join(["(", *step.bindings, step.tactic.text, ")"])
        reply = session.attempt("apply", Limit.only(), step.goal.packed, source)
        assert reply.verdict == "done", reply.reason
        made = [goal.terms for goal in goals_in(reply, theory)]
        assert made == [goal.terms for goal in step.subgoals]


def test_summaries_tell_what_is_cited_and_what_is_local(session):
    proofs = proofs_of(session)
    assert proofs.cited_names() == {
        "SELF": (),
        "SWAP": ("TRUTH", "SELF"),
        "LEFT": ("TRUTH",),
        "RIGHT": ("TRUTH",),
        "OUTER": ("SELF",),
    }
    local = [tactic.text for _, tactic in proofs.tactics() if tactic.needs_locals]
    assert local == ["ACCEPT_TAC flipped", "EXISTS_TAC t"]


def test_a_name_that_is_bound_again_loses_its_proof_and_its_citations(tmp_path):
    text = """
    let ONE = prove(`T`, ACCEPT_TAC TRUTH);;
    let TWO = prove(`T /\\ T`, CONJ_TAC THENL [ACCEPT_TAC ONE; ACCEPT_TAC TRUTH]);;
    let ONE = REFL `F`;;
    """
    assert recorded(tmp_path / "a.ml", text).cited_names() == {"SELF": (), "TWO": ("TRUTH",)}


def test_nothing_at_or_after_a_cut_is_visible(mine, session):
    assert names(recorded(mine, before="OUTER")) == ["SELF", "SWAP", "LEFT"]
    proofs = proofs_of(session)
    assert names(proofs.before("RIGHT")) == ["SELF", "SWAP"]
    assert names(proofs.before("TRUTH")) == []  # It has no tactic proof.


def test_a_session_sees_neither_later_phrases_nor_another_fork_s(tmp_path):
    def theorem(name):
        return f"let {name} = prove(`T`, ACCEPT_TAC TRUTH);;".encode()

    with branch_of(Resident().connect()) as branch:
        loader = PartLoader(branch, Path("parts.ml"), tmp_path)
        loader.start()
        loader.load(theorem("FIRST"))
        with branch.connect() as early, loader.fork() as aside:
            aside.load(theorem("ASIDE"))
            loader.load(theorem("SECOND"), line=7)
            with branch.connect() as late, aside.branch.connect() as forked:
                assert names(proofs_of(early)) == ["SELF", "FIRST"]
                assert names(proofs_of(late)) == ["SELF", "FIRST", "SECOND"]
                assert names(proofs_of(forked)) == ["SELF", "FIRST", "ASIDE"]
                assert proofs_of(late)[-1].line == 7


def test_a_script_that_cannot_be_split_still_loads(tmp_path):
    path = tmp_path / "odd.ml"
    text = """
    let WHOLE = prove(`T /\\ T`, CONJ_TAC THENL map ACCEPT_TAC [TRUTH; TRUTH]);;
    let RULE tm = prove(tm, REFL_TAC);;
    let BY_RULE = RULE `T = T`;;
    let CHEATED = prove(`F`, CHEAT_TAC);;
    let BACKWARDS =
      let (THEN) a b = b THEN a in prove(`!p:bool. p = p`, REFL_TAC THEN GEN_TAC);;
    let prove (term, count) = funpow count SYM (REFL term);;
    let OTHER = prove(`T`, 2);;
    """
    proofs = recorded(path, text)
    assert names(proofs) == ["SELF", "WHOLE"]
    assert len(proofs[-1].tactics) == 1
    with Resident(sources_of([path])).connect() as session:
        assert {"BY_RULE", "BACKWARDS", "OTHER"} <= set(statements_of(session).theorems)


@pytest.mark.parametrize(
    ("tactic", "cause"),
    [("REFL_TAC", "REFL_TAC"), ("NO_SUCH_TAC", "NO_SUCH_TAC"), ("ACCEPT_TAC", "type")],
)
def test_an_error_in_a_script_keeps_its_place_and_its_cause(tmp_path, tactic, cause):
    text = f"\nlet BAD = prove(`T /\\ T`, CONJ_TAC THEN {tactic});;\n"
    with pytest.raises(LoadError, match=f"line 2, in BAD.*{cause}") as raised:
        recorded(tmp_path / "bad.ml", text)
    assert "Tactic_recording" not in str(raised.value)


def test_a_replay_uses_the_names_as_they_were_and_nothing_but_the_record(tmp_path):
    text = """
    let SELF = prove(`F = F`, MATCH_ACCEPT_TAC SELF);;
    let SELF = prove(`F = F /\\ T`, CONJ_TAC THENL [ACCEPT_TAC SELF; ACCEPT_TAC TRUTH]);;
    let pending = ref [TRUTH];;
    let ONCE = prove(`T`, ACCEPT_TAC (let th = hd !pending in pending := []; th));;
    """
    _, *proofs = recorded(tmp_path / "replayed.ml", text, replays=True)
    assert [proof.replay == REPLAYED for proof in proofs] == [True, True, False]
    assert "hd" in proofs[-1].replay


def test_loading_proofs_leaves_nothing_of_them_in_the_heap_that_each_attempt_forks(tmp_path):
    def live_words(count):
        path = tmp_path / f"{count}.ml"
        path.write_text(count * "prove(`T /\\ T`, CONJ_TAC THEN ACCEPT_TAC TRUTH);;\n")
        with Resident(sources_of([path])).connect() as session:
            assert len(proofs_of(session)) == 1 + count
            source = "[string_of_int (Gc.stat ()).Gc.live_words]"
            return int(session.attempt("strings", Limit.only(), source).fields[0])

    assert (live_words(201) - live_words(1)) / 200 < 100


def test_a_file_loads_even_if_its_records_cannot_be_written(tmp_path, said):
    text = f'let _ = Unix.putenv "PROOFTRACE_SOCKET" "{tmp_path}/no/folder";;\n{MINE}'
    assert names(recorded(tmp_path / "unwritten.ml", text)) == ["SELF"]
    assert any("stopped recording" in line for line in said)


def test_the_export_is_the_same_however_the_file_was_saved(processes):
    def exported(content):
        (processes.folder / "mine.ml").write_bytes(content)
        flags = "--tactics", "--replay", "--out=mine.jsonl", "--json"
        made = processes.run("prooftrace_record", "mine.ml", *flags)
        assert made.json == {"proofs": 4, "replayed": 4}
        proofs = list(map(json.loads, (processes.folder / "mine.jsonl").read_text().splitlines()))
        for proof in proofs:
            for step in proof["steps"]:
                del step["seconds"], step["effort"]
        return proofs

    proofs = exported(MINE.encode())
    assert proofs[0]["steps"][2] == {
        "tactic": "CONJ_TAC",
        "cited": [],
        "local_names": [],
        "bindings": [],
        "assumptions": ["(q:bool)", "(p:bool)"],
        "conclusion": r"q /\ (p /\ T) /\ (p <=> p)",
        "subgoals": [3, 4],
    }
    assert exported(MINE.replace("\n", "\r\n").rstrip().encode("utf-8-sig")) == proofs
    assert exported(MINE.encode("latin-1")) == proofs


def test_the_export_replaces_no_other_file(processes, mine):
    assert "is no file of tactic" in processes.refuses(
        "prooftrace_record", "--tactics", "--out", mine
    )
    assert mine.read_text() == MINE
