import json
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect
from rig.browsing import Viewer, chromium

from prooftrace.formats.corpus import Corpus
from tests.support.cast import Cast
from tests.support.processes import PATIENCE, Processes
from tests.support.viewing import ODD_NAME


@pytest.fixture(scope="package")
def folder(tmp_path_factory, small_corpus):
    """A config, and a small corpus in which CONJ_SYM is named like a script."""
    folder, corpus = tmp_path_factory.mktemp("viewer"), Corpus.read(small_corpus)
    corpus.theorems = [
        theorem._replace(name=ODD_NAME, file=ODD_NAME) if theorem.name == "CONJ_SYM" else theorem
        for theorem in corpus.theorems
    ]
    corpus.write(folder / "odd.corpus")
    keys = {"run_dir": str(folder / "runs"), "prooftrace_corpus": str(folder / "odd.corpus")}
    (folder / "config.json").write_text(json.dumps(keys))
    return folder


@pytest.fixture(scope="package")
def served(folder):
    """A viewer of `folder`, which also holds its cache."""
    with Processes(folder) as processes:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
            patch.setenv("OMP_NUM_THREADS", "1")  # On a busy machine, t-SNE's threads only spin.
            command = processes.start("prooftrace_viewer", "config.json", "--port=0")
        command.says("Ctrl-C ends the viewer")
        yield Viewer(command.process, command.stdout.strip(), command.err)
    assert "Traceback" not in command.stderr


@pytest.fixture(scope="package")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with chromium(program) as browser:
        yield browser


@pytest.fixture
def page(browser, served):
    """A test fails if the page logs an error, opens a dialog or asks another host for anything."""
    problems_seen = []
    with browser.new_page(base_url=served.url, reduced_motion="reduce") as page:
        page.set_default_timeout(1000 * PATIENCE)
        page.on("console", lambda line: line.type == "error" and problems_seen.append(line.text))
        page.on("pageerror", problems_seen.append)
        page.on("dialog", lambda dialog: (problems_seen.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda r: r.url.startswith("http://127.0.0.") or problems_seen.append(r.url)
        )
        page.request.get(served.url)  # This gives the browser the cookie.
        yield page
        assert page.locator("script").count() <= 1
    assert problems_seen == []


@pytest.fixture
def cast(folder):
    """Roles whose runs the viewer shows. Name it before `page`, which then closes first."""
    with closing(Cast(folder / "runs")) as cast:
        yield cast
    for role in cast.roles:
        shutil.rmtree(role.run.folder, ignore_errors=True)


@pytest.fixture
def run_dir(folder):
    """The served folder of runs. Name it before `page`, which then closes first."""
    before = set(folder.glob("runs/*"))
    yield folder / "runs"
    for made in set(folder.glob("runs/*")) - before:
        shutil.rmtree(made)
