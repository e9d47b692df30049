"""The command, with a real S3 server on loopback: rclone's."""

import contextlib
import http.client
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.learning import run_of
from tests.support.processes import eventually
from utils.train.fitting import fit
from utils.train.run import Limits

TASKS = Path(__file__).parents[2] / "support/learning.py"

pytestmark = pytest.mark.slow


class Server:
    def __init__(self, processes, program):
        self._processes, self._program, self.address = processes, program, "127.0.0.1:0"
        self.bucket = processes.folder / "s3/bucket"
        self.bucket.mkdir(parents=True)
        self.start()

    def start(self):
        options = (
            f"--addr={self.address}",
            "--auth-key=key,secret",
            "--config=",
            "--cache-dir=cache",
        )
        self._running = self._processes.start(self._program, "serve", "s3", "s3", *options, env={})
        self._running.says("Starting s3 server")
        self.address = re.search(r"127\.0\.0\.1:\d+", self._running.stderr)[0]

    def has_a_run(self):
        """And no upload under way."""
        listing, part = (self.bucket / "runs/squares" / name for name in ("mirror.json", ".part"))
        with contextlib.suppress(FileNotFoundError):
            return "checkpoints/" in listing.read_text() and not part.exists()

    def kill(self):
        self._running.process.kill()
        self._running.process.wait()

    def train(self, machine, *arguments, secret="secret"):
        """In an environment that names this server, and no other source of credentials."""
        environment = {
            "PATH": os.defpath,
            "HOME": str(self._processes.folder),
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
        }
        places = f"--task={TASKS}:Squares", f"--run_dir={machine}", "--mirror=s3://bucket/runs"
        with mock.patch.dict(os.environ, environment, clear=True):
            return self._processes.start("iota_train", *places, "--json", *arguments)


@pytest.fixture
def s3(processes):
    program = shutil.which("rclone")
    if not program or "--auth-key" not in subprocess.getoutput("rclone serve s3 --help"):
        pytest.skip("needs rclone 1.65 or newer, as an S3 server")
    return Server(processes, program)


def test_a_run_outlives_the_server_and_then_its_own_machine(s3, tmp_path):
    first = s3.train("a", f"--callback={TASKS}:Crawl", "--set=task_checkpoint_seconds=1e6")
    first.says("validation at step")
    eventually(s3.has_a_run, "the upload of the first checkpoint")
    s3.kill()
    first.process.terminate()
    steps = first.wait(1).json["steps"]
    assert "cannot update the mirror s3://bucket/runs/squares" in first.stderr
    assert not first.json["mirrored"]

    s3.start()
    assert s3.train("a", f"--steps={steps + 7}").wait().json["mirrored"]
    shutil.rmtree(tmp_path / "a")

    second = s3.train("b", f"--steps={steps + 20}").wait().json
    for limit in steps + 7, steps + 20:  # Each start ends with a validation.
        expected = fit(run_of(tmp_path / "stayed"), Limits(steps=limit))
    assert (second["resumed_from"], second["mirrored"]) == (steps + 7, True)
    assert (second["weights_sha256"], second["best"]) == (
        expected["weights_sha256"],
        expected["best"],
    )
    for name in "model.bundle", "metrics.csv":
        assert (s3.bucket / "runs/squares" / name).read_bytes() == (
            tmp_path / "b/squares" / name
        ).read_bytes()


def test_a_wrong_key_does_not_start_the_run_anew(s3, tmp_path):
    (line,) = s3.train("a", "--steps=1", secret="mistyped").wait(2).stderr.splitlines()
    assert line.startswith("error: cannot restore from the mirror s3://bucket/runs/squares: ")
    assert not (tmp_path / "a").exists()


class PrefixPolicy(BaseHTTPRequestHandler):
    """A proxy that answers as S3 does to a key that may use only `bucket/runs/`."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        is_listing = parse_qs(url.query).get("prefix", [""])[0].startswith("runs/")
        if url.path.startswith("/bucket/runs/") or is_listing or url.query == "delete":
            with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                content = response.read()
            if response.status != 404:  # Only a key that may list the bucket is told of that.
                return self.reply(response.status, dict(response.getheaders()), content)
        return self.reply(403, {}, b"<Error><Code>AccessDenied</Code></Error>")

    def reply(self, status, headers, content):
        self.send_response_only(status)
        headers.pop("Transfer-Encoding", None)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer  # noqa: N815


def test_a_key_that_is_limited_to_a_prefix_mirrors_and_restores(s3):
    with ThreadingHTTPServer(("127.0.0.1", 0), PrefixPolicy) as proxy:
        proxy.upstream, s3.address = s3.address, f"127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            assert s3.train("a", "--steps=3").wait().json["mirrored"]
            moved = s3.train("b", "--steps=5").wait().json
        finally:
            proxy.shutdown()
    assert (moved["resumed_from"], moved["mirrored"]) == (3, True)
