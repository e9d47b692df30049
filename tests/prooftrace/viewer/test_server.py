"""Tests the viewer's command and its guards."""

import json
import signal
from contextlib import closing
from urllib.parse import urljoin, urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from rig.browsing import Viewer, viewer

from prooftrace.commands import viewer as command
from prooftrace.viewer.tokens import token_file, user_token
from tests.support.cast import Cast
from tests.support.declared_formats import ROOT
from tests.support.processes import eventually, is_running
from tests.support.viewing import answer, fetch, token_of
from utils.config import Config
from utils.errors import InputError
from utils.iota.syn import Syn
from utils.train.assembly import load_task_class
from utils.train.run import schema_of

OWN_TASK = """
from prooftrace.learn.lm import LmTask


class Mine(LmTask):
    name = "mine"
"""


def test_a_foreign_host_is_refused_and_a_tunnels_is_not(served):
    for path in ("/", "/api/runs", "/static/map.js"):
        for host in ("example.com", "127.0.0.1.example.com:5001", "example.com@localhost", "[", ""):
            assert fetch(served, path, Host=host).status == 403
        for host in ("localhost:8000", "[::1]:5001", "127.0.0.1"):
            assert fetch(served, path, Host=host).status == 200
    assert fetch(served, "/api/runs", **{"Sec-Fetch-Site": "cross-site"}).status == 403


def test_nothing_is_read_without_the_token(served):
    token = token_of(served)
    for path in ("/", "/runs", "/nothing", "/api/runs", "/api/map/sources"):
        for wrong in ("", token[:-1], "%C3%A9"):
            refused = fetch(served, f"{path}?token={wrong}", Authorization=f"token {wrong}")
            assert (refused.status, refused.headers["Set-Cookie"]) == (403, None)
            assert "needs its token" in refused.body
    admitted = fetch(served, f"/runs?token={token}", Authorization="")
    cookie, *flags = admitted.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(flags)
    assert fetch(served, "/api/runs", Authorization="", Cookie=cookie).status == 200
    assert fetch(served, "/api/runs", Authorization="", Cookie=cookie[:-1]).status == 403


def test_the_token_is_kept_for_its_user_alone_and_replaced_once_exposed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    tokens = [user_token()]
    assert user_token() == tokens[0]
    token_file().chmod(0o644)
    tokens.append(user_token())
    token_file().write_text("")
    tokens.append(user_token())
    assert len(set(tokens)) == 3
    assert list(tmp_path.glob("*/*")) == [token_file()]
    assert token_file().stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_the_printed_url_lets_a_browser_in_and_the_token_leaves_the_address(served, browser):
    with browser.new_page() as page:
        page.goto(urljoin(served.url, "/scenarios"))
        expect(page.locator("main")).to_contain_text("The viewer needs its token")
        page.goto(f"{served.url}&projection=pca")
        page.wait_for_selector("#legend button")
        assert "token" not in page.url
        page.click("nav >> text=Scenarios")
        expect(page.locator("#list")).to_contain_text("scenario")


def test_every_response_has_the_content_security_policy(served):
    for path in ("/", "/api/runs", "/static/map.js", "/nothing"):
        policy = fetch(served, path).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy


def test_ids_reach_no_other_file(served, folder):
    outside = folder / "outside"
    (outside / "sync/alive").mkdir(parents=True)
    (outside / "sync/alive/1.json").write_text("{}")
    (outside / "scenario.json").write_text("{}")
    for name in ("../outside", "../../outside", str(outside), "..", "\0", ""):
        assert "no run named" in answer(served, "run", 404, name=name)["error"]
        assert "no scenario named" in answer(served, "scenario", 404, id=name)["error"]
        answer(served, "map/points", 404, source=f"file:{name}")
        answer(served, "proof", 404, problem="TRUTH/1", search="mcts", weights=f"run:{name}")
    answer(served, "proof", 404, problem="TRUTH/1", search="own.py:Search", weights="shipped")
    for path in ("/static/../app.py", "/static/%2e%2e/app.py", "/static/..%2fapp.py"):
        assert fetch(served, path).status == 404


def test_it_only_reads(served, folder):
    assert {fetch(served, "/api/runs", verb).status for verb in ("POST", "PUT", "DELETE")} == {405}
    before = set(folder.glob("runs/**/*"))
    assert answer(served, "proof", problem="TRUTH/1", search="mcts", weights="shipped")["proved"]
    assert set(folder.glob("runs/**/*")) == before
    assert list(folder.glob("cache/prooftrace/problems/*.problems"))


@pytest.mark.slow
def test_a_users_own_task_and_embedder_are_shown_once_they_are_named(folder, processes):
    (task := processes.folder / "mine.py").write_text(OWN_TASK)
    keys = json.loads((folder / "config.json").read_text()) | {
        "run_dir": str(processes.folder / "runs"),
        "prooftrace_embedder": f"{ROOT}/examples/own_model.py:Gated",
        "prooftrace_sequence_length": 8,
    }
    (processes.folder / "config.json").write_text(json.dumps(keys))
    task_class = load_task_class(f"{task}:Mine")
    with closing(Cast(processes.folder)) as cast:
        cast(Syn, task_class, config=Config.load(schema_of(task_class), None, keys))
    flags = "config.json", f"--task={task}:Mine"
    started = processes.start("prooftrace_viewer", *flags, "--port=0")
    started.says("Ctrl-C ends the viewer")
    own = Viewer(started.process, started.stdout.strip(), started.err)
    assert answer(own, "proof", problem="TRUTH/1", search="best_first", weights="run:mine")["found"]
    assert "TRUTH" in answer(own, "map/points", source="prover:run:mine")["names"]


def test_a_port_in_use_gets_advice(served, processes):
    (processes.folder / "config.json").write_text("{}")
    port = urlsplit(served.url).port
    line = processes.refuses("prooftrace_viewer", "config.json", f"--port={port}")
    assert f"port {port} is in use" in line
    assert "--port 0" in line


@pytest.mark.parametrize("flag", ["--embeddings", "--corpus"])
def test_a_mistyped_file_is_told_at_once(tmp_path, flag):
    (config := tmp_path / "config.json").write_text("{}")
    with pytest.raises(FileNotFoundError, match="mistyped"):
        command.main.__wrapped__([str(config), flag, str(tmp_path / "mistyped")])
    with pytest.raises(InputError, match="invalid port value"):
        command.main.__wrapped__([str(config), "--port=70000"])


@pytest.mark.slow
def test_a_new_user_has_a_map_while_tsne_runs_and_ctrl_c_ends_both(tmp_path, page):
    with viewer(tmp_path, "configs/dev.json", "--host=127.0.0.2") as fresh:
        assert "warning: listening on 127.0.0.2 without encryption" in fresh.log.read_text()
        assert fetch(fresh, "/", Host="example.com").status == 403
        page.goto(fresh.url)
        # Holding the child still makes the projection as slow as this test needs.
        (child,) = eventually(psutil.Process(fresh.process.pid).children, "t-SNE to start")
        eventually(lambda: "t-SNE" in child.cmdline(), "it to be a program of its own")
        child.suspend()
        expect(page.locator("#progress")).to_contain_text("PCA for now. Computing t-SNE")
        expect(page.locator("#map")).to_have_attribute("data-points", "2952")
        page.click("text=LENGTH (REVERSE l)")
        expect(page.locator("#neighbours")).to_contain_text("LENGTH")
        for path, text in (("runs", "No run has been started"), ("scenarios", "There is none in")):
            page.goto(urljoin(fresh.url, path))
            expect(page.locator(".message")).to_contain_text(text)
        page.goto("about:blank")
        child.resume()
        fresh.process.send_signal(signal.SIGINT)
        assert fresh.process.wait() == 0
        eventually(lambda: not is_running(child), "the child to end")
    assert not list(tmp_path.glob("cache/**/*.tsne"))
    assert json.loads((tmp_path / "configs/dev.json").read_text())["run_dir"] == "runs/dev"
    assert not (tmp_path / "runs").exists()
