"""The library benchmark: its lists, what an attempt can see, and the command."""

import json
import os
import signal
from pathlib import Path

import pytest

from prooftrace.commands import compare, evaluate, library_benchmark
from prooftrace.hammer.api.proposer import Proposers
from prooftrace.hammer.benchmark import splits
from prooftrace.hammer.benchmark.attempts import Contender
from prooftrace.hammer.benchmark.files import BenchmarkFile
from prooftrace.hammer.benchmark.walk import walk_through
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.prover import Hammer
from prooftrace.hol_light.described import goals_in
from prooftrace.hol_light.session import Limit
from prooftrace.hol_light.tactic_proofs.reader import proofs_of
from prooftrace.search.report import Report
from utils.errors import InputError

LIBRARY = """\ufeffneeds "twice.ml";;
let EARLY = prove(`twice 0 = 0`, REWRITE_TAC[twice; ADD_CLAUSES]);;
(* caf\udce9: let COMMENTED = prove(`T`, ALL_TAC);; *)
let GOAL,TWIN =
  let both = prove(`twice 1 = 2 /\\ (!x:A. x = x)`, REWRITE_TAC[twice] THEN ARITH_TAC) in
  extend_basic_rewrites [both]; CONJ_PAIR both
and OWN_TAC = REWRITE_TAC[twice] THEN ARITH_TAC;;
let thrice = new_definition `thrice n = 3 * n`;;
let ASSUMED = ASSUME `p:bool`;;
let () = loadt "other.ml";;
module Inner = struct let HIDDEN = TRUTH end;;
let EARLY = prove(`twice 2 = 4`, OWN_TAC)"""

COUNTED = """needs "twice.ml";;
Sys.command "echo >> loads";;
let EASY = prove(`twice 0 = 0`, REWRITE_TAC[twice; ADD_CLAUSES]);;
let CHEATED = prove(`!n. twice n = n`, CHEAT_TAC);;
let thrice = new_definition `thrice n = 3 * n`;;
"""

PROPOSER = """
from prooftrace.hammer.api.proposer import Proposer


class Cheating(Proposer):
    def propose(self, goal, lemmas):
        return {"CHEAT_TAC": 0.5, "MATCH_ACCEPT_TAC EASY": 0.5}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("config.json").write_text("{}")
    Path("twice.ml").write_text("let twice = new_definition `twice n = n + n`;;")
    Path("counted.ml").write_text(COUNTED)
    return tmp_path


@pytest.fixture
def evaluated(folder, capsys):
    def run(*flags):
        given = ["config.json", "--benchmark=library", "--seconds=1", "--json", *flags]
        assert evaluate.main.__wrapped__(given) == 0
        summary = json.loads(capsys.readouterr().out.splitlines()[-1])
        return summary, Report.model_validate_json(Path(summary["saved"]).read_bytes())

    return run


def loads():
    return len(Path("loads").read_text())


def test_each_file_is_in_one_split_alone(hol_light):
    test, validation = splits.listed_theorems("test"), splits.listed_theorems("validation")
    assert {file: len(set(test[file])) for file in test} == dict.fromkeys(splits.TEST_FILES, 50)
    assert tuple(validation) == splits.VALIDATION_FILES
    training = splits.training_files(hol_light)
    assert {"arith.ml", "Library/isum.ml"} <= set(training)
    everything = [*training, *test, *validation]
    assert len(set(everything)) == len(everything)


@pytest.mark.usefixtures("prover")
def test_an_attempt_has_what_precedes_its_theorem_and_nothing_at_or_after_it(folder):
    path = folder / "library.ml"
    path.write_bytes(LIBRARY.replace("\n", "\r\n").encode(errors="surrogateescape"))
    Path("other.ml").write_text("let OTHERS = TRUTH;;")
    with walk_through(path, path.read_bytes()) as walk:
        stops = list(walk.stops(None))  # The whole file has been loaded when they are looked at.
        attemptable = [[each.name for each in stop.theorems if not each.obstacle] for stop in stops]
        assert attemptable == [["EARLY"], ["GOAL", "TWIN"], [], [], ["EARLY~2"]]
        _, stop, *_, last = stops
        hammer = Hammer.on(stop.before.connect, HammerPolicy())
        statements = hammer.index.statements
        own = [name for name, theorem in statements.theorems.items() if not theorem.file]
        assert own == ["twice", "EARLY"]
        with stop.before.connect() as session:
            assert [proof.name for proof in proofs_of(session) if not proof.in_core] == ["EARLY"]
        assert "thrice" not in statements.theory.constants
        [goal] = goals_in(stop.theorems[0].statement, statements.theory)
        assert goal.conclusion == hammer.parse("twice 1 = 2").goal.conclusion
        for branch, is_known in [(stop.before, False), (last.before, True)]:
            with branch.connect() as session:
                for tactic in ["ACCEPT_TAC GOAL", "OWN_TAC", "REWRITE_TAC[]"]:
                    reply = session.attempt("apply", Limit.only(), goal.packed, tactic)
                    assert reply.is_closed == is_known, tactic
        for each in stops:
            each.ending.close()


@pytest.mark.usefixtures("prover")
def test_a_file_is_loaded_once_and_a_result_is_reused_only_for_the_same_setting(
    evaluated, bundle, capsys
):
    summary, report = evaluated("--load=counted.ml", "--jobs=2", "--out=a.json")
    assert (summary["proved"], summary["problems"], loads()) == (0.5, 2, 1)
    easy, cheated = report.outcomes
    assert (easy.problem, cheated.script) == ("counted.ml:EASY", None)
    assert easy.script.startswith("prove\n (`twice 0 = 0`,")
    assert evaluated("--load=counted.ml")[1] == report
    assert evaluated("--load=counted.ml", "--first=1")[0]["problems"] == 1
    assert loads() == 1

    Path("own.py").write_text(PROPOSER)
    flags = "--proposer=own.py:Cheating", "--proposer_only", f"--load_dir={bundle}"
    summary, report = evaluated("--load=counted.ml", *flags, "--out=b.json")
    assert (summary["proved"], summary["weights"], loads()) == (0, str(bundle), 2)
    assert "Cheating" in report.origin.config["proposers"]
    assert report.outcomes[0].steps
    assert summary["proposer_seconds"]

    assert compare.main.__wrapped__(["a.json", "b.json", "--json"]) == 0
    paired = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (paired["theorems"], paired["difference"]) == (2, -0.5)
    assert paired["a"]["proved_only_here"] == ["counted.ml:EASY"]
    assert paired["config"].keys() == {"weights", "proposers"}


@pytest.mark.usefixtures("prover")
def test_a_killed_search_is_done_again_and_a_faulty_one_counts_as_a_failure(folder):
    def killed_at_the_second(hammer):
        if "EASY" in hammer.index:
            os.kill(os.getpid(), signal.SIGKILL)
        return hammer

    def attempt(vary):
        contender = Contender(HammerPolicy(), Proposers(), 1.0, vary=vary)
        opened().attempt(None, contender, 1, lambda _: None)

    def opened(seconds=1.0):
        return BenchmarkFile(folder / "counted.ml", "counted.ml", {"seconds": seconds})

    with pytest.raises(InputError, match=r"counted\.ml:CHEATED: the search's process died"):
        attempt(killed_at_the_second)
    attempt(lambda hammer: 1 / 0)
    easy, cheated = opened().outcomes(None)
    assert (easy.proved, cheated.proved) == (True, False)
    assert "ZeroDivisionError" in cheated.error
    assert not opened(seconds=2.0).outcomes(None)
    Path("twice.ml").write_text("let twice = new_definition `twice n = 2 * n`;;")
    assert not opened().outcomes(None)


@pytest.mark.usefixtures("prover")
def test_a_listed_theorem_that_cannot_be_attempted_is_reported(
    evaluated, folder, monkeypatch, said
):
    file = str(folder / "counted.ml")
    listed = {file: ["thrice", "EASY", "ABSENT", "CHEATED"], "Library/absent.ml": ["LOST"]}
    monkeypatch.setattr(library_benchmark, "listed_theorems", lambda _: listed)
    summary, report = evaluated("--first=3")
    assert summary["files"] == {file: {"problems": 1, "proved_count": 1}}
    assert report.missing.keys() == {f"{file}:thrice", f"{file}:ABSENT", "Library/absent.ml:LOST"}
    assert summary["missing"] == report.missing
    assert "Library/absent.ml:LOST was not attempted: there is no such file" in said


@pytest.mark.usefixtures("hol_light")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--load=lists.ml"], "it is of HOL Light's core"),
        (["--load=absent.ml"], "no such file"),
        (["--split=train"], "this benchmark has validation and test"),
        (["--unhinted"], "--unhinted does not go with --benchmark library"),
        (["--algo=ppo"], "--algo ppo does not go with"),
        (["--benchmark=long"], "--seconds does not go with --benchmark long"),
        (["--unlearned", "--algo=hammer"], "--unlearned takes no weights"),
        (["--algo=hammer"], "no checkpoint"),
        (["--load=counted.ml", "--out=counted.ml"], "exists and is no evaluation"),
    ],
)
def test_bad_input_is_refused_before_anything_is_loaded(evaluated, flags, cause):
    with pytest.raises(InputError, match=cause):
        evaluated(*flags)
