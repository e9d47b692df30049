"""The package as a user gets it: in a new environment, with no extra and no checkout.

This needs a package index and takes minutes, so only `make test-install` runs it.
"""

import os
import re
import signal
import subprocess
import sys
import venv
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.declared_formats import PACKAGES, ROOT
from tests.support.viewing import answer, fetch

MAX_WHEEL_BYTES = 30 * 10**6

IMPORT_ALL = """
import importlib, importlib.metadata, sys

package = importlib.metadata.distribution("prooftrace")
for file in package.files:
    if file.suffix == ".py" and str(file) not in sys.argv:
        importlib.import_module(".".join(file.with_suffix("").parts).removesuffix(".__init__"))
for script in package.entry_points:
    assert callable(script.load()), script
"""
NEED_AN_EXTRA = [
    "prooftrace/problems/environment.py",
    *(f"utils/iota/launch/{name}.py" for name in ("ray", "slurm", "slurm_job")),
    *(f"utils/gym/{name}.py" for name in ("actions", "environments", "observations")),
    *(f"utils/gym/{name}.py" for name in ("playing", "task")),
]


def call(*line, cwd=None):
    return subprocess.run(line, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed. What git ignores, as an old egg-info, could hide an omission."""
    folder = tmp_path_factory.mktemp("repository")
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"
    call(*git, "init", "--quiet")
    call(*git, f"--work-tree={ROOT}", "add", "--all")
    call(*git, "commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message=All")
    call(*git, "reset", "--quiet", "--hard")
    return folder


@pytest.fixture(scope="module")
def sources(repository, tmp_path_factory):
    """`build` makes the wheel from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", f"--outdir={folder}", repository, cwd=folder)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{repository.as_uri()}"}


@pytest.fixture(scope="module", params=os.environ.get("INSTALL_FROM", "wheel").split())
def scripts(request, sources, tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("environment"), with_pip=True)
    pinned = f"--constraint={ROOT / 'constraints.txt'}"
    call(folder / "bin/pip", "install", "--quiet", "--no-compile", pinned, sources[request.param])
    return folder / "bin"


@pytest.fixture(params=["empty", "with a utils.py"])
def user(request, processes, tmp_path_factory, monkeypatch):
    """In a folder of that kind."""
    if request.param != "empty":
        (processes.folder / "utils.py").write_text("raise SystemExit('the user has a utils.py')")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    return processes


def test_the_wheel_is_small_and_has_the_packages_files_and_no_others(sources, repository):
    assert sources["wheel"].stat().st_size < MAX_WHEEL_BYTES
    tracked = call("git", "ls-files", *PACKAGES, "configs", cwd=repository).splitlines()
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {re.sub("^configs/", "utils/configs/", name) for name in tracked}


def test_every_module_and_command_does_without_the_extras(scripts, processes):
    processes.run(scripts / "python", "-I", "-c", IMPORT_ALL, *NEED_AN_EXTRA)


def test_the_packaged_config_trains(scripts, user, cache):
    brief = "--steps=3", "--set=prooftrace_eval_problem_count=2"
    place = f"--set=prooftrace_dataset_dir={cache}"
    run = user.run(scripts / "prooftrace_lm_run", "configs/dev.json", *brief, place, "--json")
    assert run.json["version"] == 3
    assert (user.folder / "configs/dev.json").read_text() == (ROOT / "configs/dev.json").read_text()
    assert list(user.folder.glob("runs/dev/lm/checkpoints/latest-*3.safetensors"))


def test_the_shipped_network_solves_a_formula(scripts, user):
    (user.folder / "a.cnf").write_text("p cnf 2 3\n1 2 0\n-1 2 0\n-1 -2 0\n")
    solved = user.run(scripts / "sat_solve", "a.cnf", "--neural-only", code=10)
    assert "v -1 2 0" in solved.stdout
    (user.folder / "b.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    user.run(scripts / "sat_solve", "b.cnf", "--solver-only", code=20)


def test_lemmas_are_suggested(scripts, user):
    goal = "!l. LENGTH (REVERSE l) = LENGTH l"
    assert "LENGTH" in user.run(scripts / "prooftrace_suggest", goal, "--json").json["names"]


def test_the_viewer_serves_its_pages_and_their_data(scripts, user, cache):
    own = Path(__file__).with_name("fixtures") / "file-of-embeddings-1.embeddings"
    flags = "--port=0", f"--embeddings={own}", f"--set=prooftrace_dataset_dir={cache}"
    viewer = user.start(scripts / "prooftrace_viewer", "configs/dev.json", *flags)
    viewer.says("Ctrl-C ends the viewer")
    served = SimpleNamespace(url=viewer.stdout.strip())
    for page in ("/", "/proofs", "/scenarios", "/theorems", "/runs"):
        linked = re.findall(r'"(/static/[^"]+)"', fetch(served, page).body)
        assert linked
        assert {fetch(served, path).status for path in (page, *linked)} == {200}
    assert "ADD_SYM" in answer(served, "map/points", source="th2vec:shipped")["names"]
    assert len(answer(served, "map/tsne", source=f"file:{own}")["points"]) == 4
    assert answer(served, "proof", problem="TRUTH/1", search="mcts", weights="shipped")["proved"]
    viewer.process.send_signal(signal.SIGINT)
    viewer.wait()
