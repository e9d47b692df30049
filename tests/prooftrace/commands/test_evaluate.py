import json
import re
import shutil
from pathlib import Path

import pytest

from prooftrace.commands import compare, evaluate
from prooftrace.learn.settings import SHIPPED
from prooftrace.problems.benchmarks import BENCHMARKS
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.guessing import unhinted
from prooftrace.problems.state import ProofState
from prooftrace.search.report import Report
from tests.support.toy import make_run
from utils.errors import InputError
from utils.forks import map_in_forks
from utils.train.assembly import load_task_class
from utils.train.weights import weights_of

EXAMPLE = Path(__file__).parents[3] / "examples/patient_search.py"
OWN_TASK = """
from pathlib import Path

from prooftrace.learn.lm import LmTask


class Own(LmTask):
    def make_prover(self):
        prover = super().make_prover()
        prover.torso.register_forward_hook(lambda *_: Path("called").touch())
        return prover
"""


@pytest.fixture
def config(tmp_path, small_corpus, cache):
    values = {"prooftrace_corpus": str(small_corpus), "prooftrace_dataset_dir": str(cache)}
    (tmp_path / "config.json").write_text(json.dumps(values))
    return "config.json"


@pytest.fixture
def evaluated(config, small_corpus, tmp_path, monkeypatch, capsys):
    """In this process, with the random policy."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        given = [config, f"--corpus={small_corpus}", "--policy=random", "--json", *arguments]
        assert evaluate.main.__wrapped__(given) == 0
        result = json.loads(capsys.readouterr().out.splitlines()[-1])
        return result, Report.model_validate_json(Path(result["saved"]).read_bytes())

    return run


def test_a_users_search_runs_from_outside_the_package_and_can_be_compared(
    processes, config, small_corpus
):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    shutil.copy(EXAMPLE, processes.folder / "utils.py")
    processes.run("prooftrace_lm_syn", config, "--steps=0")
    command = "prooftrace_eval", config, "--corpus", small_corpus, "--limit=4", "--random_sample=0"
    own = processes.run(*command, "--set", "prooftrace_search_type=utils.py:Patient", "--json").json
    assert (own["search"], own["problems"]) == ("utils.py:Patient", 4)
    assert own["saved"].startswith("runs/lm/evaluations/")
    processes.run(*command, "--out=plain.json")
    compared = processes.run("prooftrace_compare", "plain.json", "runs", "--json").json
    assert compared["config"] == {"prooftrace_search_type": ["best_first", "utils.py:Patient"]}
    assert (compared["problems"], compared["b"]["evaluation"]) == (4, own["saved"])


def test_each_problems_result_is_saved_and_is_the_same_on_any_number_of_cores(
    evaluated, small_corpus, cache
):
    problems = extract(small_corpus, cache, 64)
    chosen = "--split=all", "--limit=8", "--set=prooftrace_search_type=sample"
    (first, alone), (second, shared) = (evaluated(*chosen, f"--jobs={jobs}") for jobs in (1, 2))
    assert first["saved"] != second["saved"]
    assert first["saved"].startswith("runs/evaluations/")
    assert len(alone.outcomes) == 8
    for ours, theirs in zip(alone.outcomes, shared.outcomes, strict=True):
        assert (ours.problem, ours.steps, ours.proof) == (
            theirs.problem,
            theirs.steps,
            theirs.proof,
        )
        assert ours.proved or ours.steps == 4 * len(problems[ours.problem].proof)
        assert ours.cpu_seconds > 0


@pytest.mark.slow
def test_the_hard_benchmark_scores_mixed_problems_with_both_baselines(
    evaluated, small_corpus, cache, capsys
):
    flags = "--benchmark=hard", "--split=train", "--jobs=1"
    result, report = evaluated(*flags, "--policy=model", "--limit=20", "--random_sample=2")
    problems, _ = BENCHMARKS["hard"].load(cache, "train", small_corpus)
    assert report.data == problems.fingerprint != extract(small_corpus, cache, 64).fingerprint
    found = [outcome for outcome in report.outcomes if outcome.proof]
    assert len(found) == result["proved_count"] > 0
    assert all(problems[outcome.problem].is_proved_by(outcome.proof) for outcome in found)
    assert None not in (result["heuristic_proved"], result["random_proved"])

    for name in ("random", "heuristic"):
        evaluated(*flags, "--limit=1", f"--policy={name}", f"--out={name}.json")
    compare.main.__wrapped__(["random.json", "heuristic.json"])
    assert re.findall("none; the (.*) policy", capsys.readouterr().out) == ["random", "heuristic"]


def test_searches_that_time_cuts_are_counted(evaluated, config, small_corpus, monkeypatch, capsys):
    assert evaluated("--split=all", "--limit=2", "--jobs=1")[0]["timed_out_count"] == 0
    monkeypatch.setattr(evaluate, "SECONDS", 0)
    result, report = evaluated("--split=all", "--limit=2", "--jobs=1")
    assert result["timed_out_count"] == 2
    assert [outcome.timed_out for outcome in report.outcomes] == [True, True]
    evaluate.main.__wrapped__([config, f"--corpus={small_corpus}", "--policy=random", "--limit=1"])
    assert "The limit of 0 CPU seconds cut 1 of 1 searches." in capsys.readouterr().out


def test_a_config_for_a_gpu_is_evaluated_on_every_core(evaluated, config, monkeypatch):
    values = json.loads(Path(config).read_text()) | {"device": "cuda:99", "threads": 4}
    Path(config).write_text(json.dumps(values))
    asked = []

    def in_this_process(attempt, names, jobs):
        asked.append(jobs)
        return map_in_forks(attempt, names, 1)

    monkeypatch.setattr(evaluate, "usable_cores", lambda: 7)
    monkeypatch.setattr(evaluate, "map_in_forks", in_this_process)
    assert evaluated("--policy=model", "--limit=1", "--random_sample=0")[0]["weights"] == "shipped"
    evaluated("--limit=1", "--device=cuda")
    assert asked == [7, 1]
    with pytest.raises(InputError, match="several processes need device cpu"):
        evaluated("--device=cuda", "--jobs=2")


def test_a_users_network_is_evaluated_only_as_its_own_task_builds_it(
    evaluated, small_corpus, cache
):
    Path("own_network.py").write_text(OWN_TASK)
    keys = {"prooftrace_corpus": str(small_corpus), "prooftrace_dataset_dir": str(cache)}
    run = make_run(Path("runs"), load_task_class("own_network.py:Own"), **keys)
    run.checkpoint(0, weights_of(run.task), {}).write(Path("own.safetensors"))
    flags = "--policy=model", "--load_dir=own.safetensors", "--limit=1", "--random_sample=0"
    with pytest.raises(InputError, match=r"--task FILE\.py:Own"):
        evaluated(*flags)
    assert not Path("called").exists()
    assert evaluated(*flags, "--task=own_network.py:Own")[0]["problems"] == 1
    assert Path("called").exists()


def test_an_evaluation_without_hints_searches_among_guesses_and_says_so(evaluated, monkeypatch):
    searched, start = [], ProofState.__init__
    monkeypatch.setattr(ProofState, "__init__", lambda *both: searched.append(start(*both) or both))
    evaluated("--limit=1")
    result, report = evaluated("--limit=1", "--unhinted")
    (_, hinted), (_, guessed) = searched
    assert len(guessed.hints) == len(unhinted(hinted).hints) != len(hinted.hints)
    assert result["hinted"] is report.hinted is False


def test_a_named_corpus_is_split_by_the_test_filter(evaluated):
    _, report = evaluated('--set=prooftrace_test_filter=["*"]', "--split=test", "--limit=6")
    _, everything = evaluated("--split=all", "--limit=6")
    assert [o.problem for o in report.outcomes] == [o.problem for o in everything.outcomes]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--set=prooftrace_search_type=bean", "should be best_first, beam, sample, mcts"),
        ("--set=prooftrace_search_type=absent.py:Mine", "absent.py: no such file"),
        ("--set=prooftrace_search_type=json:JSONDecoder", "no subclass of Search"),
        ("--set=prooftrace_search_type=prooftrace.search.search:Search", "must define explore"),
        ("--task=tests.support.toy:Line", "trains no prover"),
        ("--export=config.json", "is no exported script"),
        ("--out=config.json", "name another file"),
        ("--out=config.json/x.json", "cannot make or write"),
    ],
)
def test_a_bad_search_or_destination_is_refused(evaluated, argument, cause):
    with pytest.raises(InputError, match=cause):
        evaluated(argument)


def test_out_replaces_an_evaluation_and_no_other_file(evaluated, tmp_path):
    for _ in range(2):
        assert evaluated("--limit=1", "--out=mine.json")[0]["saved"] == "mine.json"
    shutil.copy(SHIPPED, tmp_path / "model")
    (tmp_path / "other.json").write_text('{"seed": 1}')
    for name in "model", "other.json", "/dev/null":
        with pytest.raises(InputError, match="exists and is no evaluation"):
            evaluated("--limit=1", f"--out={name}")
    assert (tmp_path / "model").read_bytes() == SHIPPED.read_bytes()
    with pytest.raises(InputError, match="also uses it"):
        evaluated("--limit=1", "--out=both", "--export=both")


@pytest.mark.parametrize("flag", ["--run_dir=rusn", "--save_dir=svaed"])
def test_a_named_place_without_a_run_does_not_give_the_shipped_weights(evaluated, flag):
    with pytest.raises(InputError, match=r"no checkpoint; .* or give --load_dir shipped"):
        evaluated("--limit=1", "--policy=model", flag)
    asked = "--limit=1", "--policy=model", "--random_sample=0", "--load_dir=shipped", flag
    assert evaluated(*asked)[0]["weights"] == "shipped"
