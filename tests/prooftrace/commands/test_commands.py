import json
import subprocess
import sys
from importlib import metadata

import pytest

from prooftrace.formats.corpus import Corpus
from tests.support.processes import SCRIPTS

COMMANDS = [entry.name for entry in metadata.distribution("prooftrace").entry_points]


@pytest.fixture
def config(tmp_path, small_corpus, cache):
    values = {"prooftrace_corpus": str(small_corpus), "prooftrace_dataset_dir": str(cache)}
    (tmp_path / "config.json").write_text(json.dumps(values))
    return "config.json"


ASK_FOR_HELP = """
import contextlib, io, json, runpy, sys

answers = []
for script in sys.argv[1:]:
    sys.argv = [script, "--help"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as stop:
            answers.append([stop.code, printed.getvalue(), list(sys.modules)])
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def helps():
    """Each command's exit code and output for --help, and all modules imported by then.

    One new interpreter runs them all. So the first command to fail is the one that imports torch.
    """
    scripts = [SCRIPTS / name for name in COMMANDS]
    answers = subprocess.check_output([sys.executable, "-c", ASK_FOR_HELP, *scripts])
    return dict(zip(COMMANDS, json.loads(answers), strict=True))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_answers_without_importing_torch(helps, name):
    code, printed, imported = helps[name]
    assert code == 0
    assert printed.startswith(f"usage: {name}")
    assert "argparse" in imported
    assert "torch" not in imported


@pytest.mark.parametrize(
    "name", ["prooftrace_lm_run", "prooftrace_lm_wrk", "prooftrace_eval", "iota_status"]
)
def test_a_missing_or_broken_config_gets_one_line(processes, name):
    assert "absent.json: no such file" in processes.refuses(name, "absent.json")
    (processes.folder / "broken.json").write_text('{"seed": 1,\n"device" "cpu"}')
    assert "broken.json: line 2" in processes.refuses(name, "broken.json")


@pytest.mark.parametrize(
    "command",
    [
        ("prooftrace_check",),
        ("prooftrace_show",),
        ("prooftrace_extract",),
        ("prooftrace_lm_run", "config.json", "--corpus"),
    ],
)
def test_a_missing_or_broken_corpus_gets_one_line(processes, config, small_corpus, command):
    assert "absent.corpus: no such file" in processes.refuses(*command, "absent.corpus")
    (processes.folder / "cut.corpus").write_bytes(small_corpus.read_bytes()[:5000])
    assert "cut.corpus: not a readable corpus" in processes.refuses(*command, "cut.corpus")


def test_a_missing_or_broken_checkpoint_gets_one_line(processes, config):
    assert "no checkpoint" in processes.refuses("prooftrace_eval", config, "--algo=v")
    processes.run("prooftrace_lm_syn", config, "--steps=0")
    assert "absent: no such" in processes.refuses("prooftrace_eval", config, "--load_dir=absent")
    for path in (processes.folder / "runs/lm/checkpoints").iterdir():
        if path.is_file():
            path.write_bytes(path.read_bytes()[:-1])
    for command in (
        ("prooftrace_eval", config),
        ("prooftrace_lm_run", config),
        ("prooftrace_lm_run", config, "--run_dir=other", "--load_dir=runs/lm"),
    ):
        assert "not a readable checkpoint" in processes.refuses(*command)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "prooftrace_lm_lr=1"], "unknown key"),
        (["--set", "seed"], "KEY=VALUE"),
        (["--set", "prooftrace_lm_learning_rate=NaN"], "should be"),
        (["--device", "cuda:99"], "CUDA devices"),
        (["--minutes", "-1"], "at least 0"),
    ],
)
def test_a_bad_argument_gets_one_line(processes, config, arguments, cause):
    assert cause in processes.refuses("prooftrace_lm_run", config, *arguments)


def test_the_packaged_config_is_written_where_it_is_asked_for(processes, small_corpus):
    extracted = processes.run(
        "prooftrace_extract", "configs/dev.json", "--corpus", small_corpus, "--json"
    )
    assert "wrote the packaged configs/dev.json" in extracted.stderr
    assert extracted.json["path"].startswith("runs/dev/problems/")
    assert min(extracted.json["problems"].values()) > 0


def test_check_gives_a_negative_verdict_on_a_wrong_proof(processes, small_corpus):
    corpus = Corpus.read(small_corpus)
    corpus.theorems[30] = corpus.theorems[30]._replace(step=corpus.theorems[31].step)
    corpus.write(processes.folder / "wrong")
    checked = processes.run("prooftrace_check", "wrong", small_corpus, "--json", code=1)
    assert f"rejected: wrong: theorem {corpus.theorems[30].name}" in checked.stdout
    assert (checked.json["steps"], checked.json["theorems"]) == (len(corpus.steps), 160)


def test_show_prints_statistics_a_list_and_proofs(processes, config):
    def show(*arguments):
        return processes.run("prooftrace_show", config, *arguments).stdout

    assert "160 named theorems" in show()
    assert show("--list", "EQ_SYM*").splitlines() == [
        "EQ_SYM  |- !x y. x = y ==> y = x",
        "EQ_SYM_EQ  |- !x y. x = y <=> y = x",
    ]
    for name in ("TRUTH", "TRUTH/1"):
        *_, conclusion, reason = show(name).splitlines()
        assert (conclusion.split(None, 1)[1], reason.split()[:2]) == ("|- T", ["by", "EQ_MP"])
    assert "is an axiom or a definition" in show("ETA_AX")
    assert "did you mean EQ_SYM" in processes.refuses("prooftrace_show", config, "eq_sim")


def test_names_cannot_steer_the_terminal(processes, small_corpus):
    corpus = Corpus.read(small_corpus)
    corpus.theorems[0] = corpus.theorems[0]._replace(name="\x1b[2J", file="[bold]x[/bold]")
    corpus.write(processes.folder / "odd")
    shown = processes.run("prooftrace_show", "odd", "--stats", "--list").stdout
    assert "\x1b" not in shown
    assert "[bold]x[/bold]" in shown


@pytest.mark.slow
def test_the_random_policy_needs_no_checkpoint(processes, config, problems):
    """The benchmark is the bundled corpus's, whose `problems` the config's folder then holds."""
    result = processes.run("prooftrace_eval", config, "--policy=random", "--limit=6", "--json").json
    assert (result["problems"], result["proved"], result["weights"]) == (6, 0, None)
    assert result["median_recorded_steps"] >= 16
