"""The Flask app: four pages, the JSON that they fetch, and the guards around both."""

import ipaddress
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException

from prooftrace.viewer.finder import MissingError, RunFinder
from prooftrace.viewer.jobs import NotReadyError, ThreadPools
from prooftrace.viewer.maps import MapApi
from prooftrace.viewer.proofs import ProofsApi
from prooftrace.viewer.runs import Runs
from prooftrace.viewer.scenarios import Scenarios
from prooftrace.viewer.sources import TH2VEC_TASKS, EmbeddingSources
from prooftrace.viewer.walk import Json
from prooftrace.viewer.weights import WeightCatalog
from utils.config import Config
from utils.errors import InputError, describe

LOOPBACK = ("127.0.0.1", "localhost", "::1")

_PAGES = {"/": "map", "/proofs": "proofs", "/scenarios": "scenarios", "/runs": "runs"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def make_app(
    config: Config,
    algorithms: Mapping[str, str],
    load_dir: Path | None = None,
    embeddings: Sequence[Path] = (),
    host: str = LOOPBACK[0],
) -> Flask:
    app = Flask(__name__)
    finder = RunFinder(config)
    pools = ThreadPools()
    catalog = WeightCatalog(finder, load_dir, [*algorithms, *TH2VEC_TASKS])
    maps = MapApi(EmbeddingSources(finder, catalog, algorithms, embeddings), pools)
    proofs = ProofsApi(finder, catalog, algorithms, pools)
    scenarios = Scenarios(finder.run_dir)
    runs = Runs(finder, pools)

    def page(path: str, name: str) -> None:
        app.add_url_rule(path, name, lambda: render_template(f"{name}.html", page=name))

    def api(path: str, answer: Callable[..., Json], *parameters: str) -> None:
        def view() -> Json:
            return answer(*(request.args.get(name, "") for name in parameters))

        app.add_url_rule(f"/api/{path}", f"api/{path}", view)

    for path, name in _PAGES.items():
        page(path, name)
    api("map/sources", maps.sources)
    api("map/recorded", maps.recorded)
    api("map/points", maps.points, "source", "version")
    api("map/tsne", maps.tsne, "source", "version")
    api("map/search", maps.search, "source", "version", "q")
    api("map/theorem", maps.theorem, "source", "version", "name")
    api("map/goal", maps.goal, "source", "version", "goal")
    api("problems", proofs.listing)
    api("weights", proofs.weights)
    api("proof", proofs.proof, "problem", "weights", "version", "search")
    api("scenarios", scenarios.listing)
    api("scenario", scenarios.search, "id")
    api("runs", runs.listing)
    api("run", runs.look, "name")
    _guard(app, host)
    _explain_errors(app)
    return app


def _guard(app: Flask, host: str) -> None:
    @app.before_request
    def refuse_foreign_requests() -> None:
        if not _is_own_host(request.headers.get("Host", ""), host):
            abort(403, f"This viewer answers only to the address that it printed ({host}).")
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_foreign and request.path.startswith("/api/"):
            abort(403, "Only the viewer's own pages may ask for its data.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def _is_own_host(header: str, host: str) -> bool:
    """Whether a Host header names this viewer. The check defeats DNS rebinding.

    A web site can point its own name at this machine, but it cannot do that with a bare address.
    """
    name = re.sub(r":\d*$", "", header).strip("[]").lower()
    if name in LOOPBACK or host in LOOPBACK:
        return name in LOOPBACK
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return name in (host.lower(), socket.gethostname().lower())


def _explain_errors(app: Flask) -> None:
    @app.errorhandler(NotReadyError)
    def not_ready(error: NotReadyError) -> tuple[Json, int]:
        return {"doing": str(error)}, 202

    @app.errorhandler(InputError)
    def bad_input(error: InputError) -> tuple[Json, int]:
        return {"error": str(error)}, 404 if isinstance(error, MissingError) else 422

    @app.errorhandler(OSError)
    def unreadable(error: OSError) -> tuple[Json, int]:
        return {"error": describe(error)}, 422

    @app.errorhandler(404)
    def no_page(_: HTTPException) -> tuple[str, int]:
        return render_template("missing.html", page=None), 404
