import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from prooftrace.problems.features.bits import Features
from utils.errors import InputError


@pytest.fixture
def make(cache):
    def make(**arguments):
        name = "prooftrace.problems.environment:Prove-v0"
        return gymnasium.make(name, dataset_dir=cache, **arguments).unwrapped

    return make


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_passes_gymnasiums_check_without_a_warning(make):
    check_env(make(render_mode="ansi"))


def test_the_documented_example_proves_a_problem(cache, problems, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs/api.md").read_text()
    (example,) = re.findall("```python\n(import gymnasium.*?)```", page, re.DOTALL)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/problems").symlink_to(cache)
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    assert example.endswith(f"# {capsys.readouterr().out}")
    assert problems[names["info"]["problem"]].is_proved_by(names["info"]["proof"])
    assert (names["terminated"], names["truncated"]) == (True, False)


def test_the_pages_show_every_open_candidate_once_with_its_features(make):
    env = make(page_size=7, step_factor=100)
    first, _ = env.reset(seed=0)
    shown, rows, observation = [], [], first
    while len(shown) < len(env.state.open()):
        shown += env.page()
        rows += [*observation["candidates"][observation["action_mask"][:-1] == 1]]
        observation, *_ = env.step(7)
    assert len(shown) > 7
    assert shown == env.state.candidates[::-1]
    assert np.array_equal(np.packbits(rows, axis=1), Features(env.state).describe()[::-1])
    assert np.array_equal(observation["candidates"], first["candidates"])


def test_masked_actions_only_use_up_the_budget(make):
    env = make(page_size=4096, step_factor=1, split="test")
    observation, info = env.reset(options={"problem": env.names[3]})
    assert info == {"problem": env.names[3]}
    assert not observation["action_mask"][-2:].any()
    outcomes = [env.step(4095)[1:4] for _ in env.state.problem.proof]
    assert outcomes == [(0, False, False)] * (len(outcomes) - 1) + [(0, False, True)]
    assert env.state.steps == []
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize(
    "wrong", [{"benchmark": "short"}, {"split": "dev"}, {"page_size": 0}, {"step_factor": -1}]
)
def test_a_wrong_argument_is_named(make, wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))} should be"):
        make(**wrong)


def test_a_wrong_action_and_a_problem_of_another_split_are_refused(make, problems):
    env = make()
    with pytest.raises(InputError, match="no problem of this benchmark and split"):
        env.reset(options={"problem": problems.names("test", 8)[0]})
    env.reset(seed=0)
    with pytest.raises(InputError, match="from 0 to 256, not -1"):
        env.step(-1)


def test_it_needs_no_torch():
    code = "import sys, prooftrace.problems.environment; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


def test_without_gymnasium_the_import_says_how_to_install_it():
    code = "import sys; sys.modules['gymnasium'] = None; import prooftrace.problems.environment"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert failed.stderr.endswith("pip install 'prooftrace[gymnasium]'\n")
