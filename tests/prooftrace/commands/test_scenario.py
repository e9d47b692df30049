import json
from pathlib import Path

import pytest

from prooftrace.commands import scenario
from prooftrace.viewer.scenarios import Scenarios
from prooftrace.viewer.tokens import user_token
from utils.errors import InputError
from utils.train import assembly

SPECS = Path(__file__).parents[3] / "configs/scenarios"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, problems, cache):
    """In this process. A spec is a path, or the keys that differ from a small one's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(assembly, "tune_process", lambda _: None)
    Path("config.json").write_text(json.dumps({"prooftrace_dataset_dir": str(cache)}))

    def run(spec, *arguments, code=0):
        if isinstance(spec, dict):
            Path("spec.json").write_text(json.dumps({"problem": "MULT_SYM"} | spec))
            spec = "spec.json"
        assert scenario.main.__wrapped__(["config.json", str(spec), "--json", *arguments]) == code
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run


def test_a_shipped_spec_runs_from_an_empty_folder(processes, problems, cache):
    spec, place = "configs/scenarios/mcts.json", f"--set=prooftrace_dataset_dir={cache}"
    done = processes.run("prooftrace_scenario", "configs/dev.json", spec, place)
    (folder,) = (processes.folder / "runs/dev/scenarios").iterdir()
    url = f"http://127.0.0.1:5001/scenarios?id={folder.name}&token={user_token()}"
    assert done.stdout.endswith(f"\n{url}\n")
    assert (processes.folder / spec).read_bytes() == (SPECS / "mcts.json").read_bytes()
    tree = json.loads((folder / "search.json").read_text())["tree"]
    assert len({node["above"] for node in tree}) < 0.8 * len(tree)  # It branches.


@pytest.mark.parametrize("spec", sorted(SPECS.iterdir()), ids=lambda path: path.stem)
def test_the_shipped_specs_hold(run, spec):
    assert run(spec)["proved"] == (spec.stem != "random")


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ({"budget": 3}, 1),
        ({"budget": {"steps": 3.0}, "expect": {"proved": False}}, 0),
        ({"expect": {"proved": False}}, 1),
        ({"expect": {"max_steps": 3}}, 1),
    ],
)
def test_the_exit_code_says_whether_the_expectation_held(run, spec, code):
    result = run(spec, code=code)
    assert result["held"] == (code == 0)
    assert Path(result["folder"], "scenario.json").exists()


def test_the_seed_decides_the_draws_and_the_command_line_wins(run):
    def steps(seed, *arguments):
        spec = {"strategy": "random", "seed": seed, "budget": 8, "expect": {"proved": False}}
        found = json.loads(Path(run(spec, *arguments)["folder"], "search.json").read_text())
        return [found["theorems"][step["theorem"]] for step in found["found"]]

    assert steps(1) == steps(2, "--set=seed=1") != steps(2)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"problem": "MULT_SIM/1"}, "no problem MULT_SIM/1; did you mean MULT_SYM/1"),
        ({"goal": "T"}, "goal does not go with problem"),
        ({"problem": None, "goal": "T", "budget": 5}, "budget.steps go with problem"),
        ({"stratgy": "mcts"}, "unknown key stratgy; did you mean strategy"),
        ({"strategy": "dfs"}, "should be best_first, beam"),
        ({"strategy": "dfs:"}, r"\.json: prooftrace_search_type: dfs:: name a class"),
        ({"\ud800": 1}, "a key should be a valid string"),
        ({"budget": 10**6}, "budget.steps should be less than or equal to 10000"),
        ({"budget": {"minutes": 1}}, "unknown key budget.minutes; it has steps, seconds"),
        ({"expect": "proved"}, "expect should be an object"),
        ({"seed": True}, "seed should be a valid integer"),
        ({"config": {"visits": 3}}, "did you mean prooftrace_search_visits"),
        ({"checkpoint": "nowhere"}, "nowhere: no such checkpoint"),
        ({"checkpoint": str(SPECS.parents[1] / "tests/fixtures/checkpoint-1.safetensors")}, "Task"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(run, spec, cause):
    with pytest.raises(InputError, match=cause):
        run(spec)
    assert not Path("runs/scenarios").exists()


def test_a_dump_that_is_newer_or_damaged_is_listed_with_the_cause(run):
    newer, damaged, _ = (Path(run({})["folder"], "scenario.json") for _ in range(3))
    newer.write_text(json.dumps(json.loads(newer.read_text()) | {"version": 2}))
    damaged.write_text("{}")
    errors = [row.get("error", "") for row in Scenarios(Path("runs")).listing()["scenarios"]]
    assert errors[0] == ""
    assert "format 2 is newer" in errors[1]
    assert "not a readable scenario: name" in errors[2]
