"""The command prooftrace_viewer, which serves the web viewer until it is interrupted."""

import os
import signal
import sys
from collections.abc import Sequence
from urllib.parse import urlencode

from prooftrace.algorithms import ALGORITHMS
from prooftrace.commands.data import schema_for
from prooftrace.formats.sources import files_of
from prooftrace.learn.settings import LmSettings
from prooftrace.viewer.tokens import user_token
from utils.cli import DONE, Parser, command, load_config, print_line
from utils.files import expand_home, read_bytes
from utils.log import log

HOST = "127.0.0.1"
PORT = 5001


def add_port(parser: Parser, meaning: str) -> None:
    def port(text: str) -> int:
        number = int(text)
        if number not in range(2**16):
            raise ValueError
        return number

    parser.add_argument("--port", type=port, default=PORT, help=f"{meaning} (default {PORT})")


def url_of(host: str, port: int, token: str, page: str = "", **state: str) -> str:
    """Returns the address of one of the viewer's pages, which is enough to be let in."""
    name = f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}/{page}?{urlencode(state | {'token': token})}"


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(description="Serve a map of theorems, proofs, scenarios and runs to a browser.")
    parser.add_config(
        "run_dir", "corpus", "dataset_size", "sync_dir", "save_dir", "load_dir",
        "tensorboard_log_dir",
    )  # fmt: skip
    add_port(parser, "where to listen; 0 for any that is free")
    parser.add_argument(
        "--host", default=HOST, help=f"an address other than {HOST}; traffic is not encrypted"
    )
    parser.add_argument(
        "--embeddings",
        type=expand_home,
        action="append",
        default=[],
        metavar="FILE",
        help="a file of th2vec_embed; those in the run's folder are found anyway",
    )
    parser.add_argument(
        "--searches",
        type=expand_home,
        action="append",
        default=[],
        metavar="PATH",
        help="a saved search, a folder of them or a library evaluation, if it is not in run_dir",
    )
    parser.add_argument(
        "--task", metavar="FILE.py:CLASS", help="your own Task, whose weights can then be chosen"
    )
    arguments = parser.parse_args(argv)
    config = load_config(arguments, schema_for(arguments.task))
    host = arguments.host or "0.0.0.0"
    settings = config.section(LmSettings)
    corpus_files = files_of(settings.data.corpus) if settings.data.corpus else []
    for path in [*arguments.embeddings, *corpus_files]:
        read_bytes(path, 1)  # A mistyped name is reported now, and not later on some page.
    for path in arguments.searches:
        path.stat()
    token = user_token()

    # There is nothing to save, and the threads' work may take seconds to end.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(DONE))
    from prooftrace.learn.trained import own_algorithm
    from prooftrace.viewer.app import make_app
    from prooftrace.viewer.guards import LOOPBACK
    from prooftrace.viewer.server import serve
    from utils.train.assembly import tune_process

    def announce(port: int) -> None:
        if host not in LOOPBACK:
            log.warning(
                f"warning: listening on {host} without encryption: "
                "whoever can watch the network can read the token; a tunnel is safer"
            )
        print_line(url_of(host, port, token))
        sys.stdout.flush()
        log.info(f"showing {settings.run.run_dir}; Ctrl-C ends the viewer")

    load_dir = settings.places.load_dir if arguments.load_dir else None
    algorithms = ALGORITHMS | (own_algorithm(arguments.task) if arguments.task else {})
    app = make_app(
        config, algorithms, token, load_dir, arguments.embeddings, arguments.searches, host
    )
    tune_process(settings)
    serve(app, host, arguments.port, announce)
    return DONE
