"""The Flask app: its pages, and the JSON that they fetch."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from flask import Flask, render_template, request
from werkzeug.exceptions import HTTPException

from prooftrace.viewer.finder import MissingError, RunFinder
from prooftrace.viewer.guards import LOOPBACK, guard
from prooftrace.viewer.jobs import NotReadyError, ThreadPools
from prooftrace.viewer.maps import MapApi
from prooftrace.viewer.maps.sources import TH2VEC_TASKS, EmbeddingSources
from prooftrace.viewer.proofs import ProofsApi
from prooftrace.viewer.runs import Runs
from prooftrace.viewer.scenarios import Scenarios
from prooftrace.viewer.theorems import TheoremsApi
from prooftrace.viewer.walk import Json
from prooftrace.viewer.weights import WeightCatalog
from utils.config import Config
from utils.errors import InputError, describe

_PAGES = {
    "/": "map",
    "/proofs": "proofs",
    "/scenarios": "scenarios",
    "/theorems": "theorems",
    "/runs": "runs",
    "/compare": "compare",
}


def make_app(
    config: Config,
    algorithms: Mapping[str, str],
    token: str,
    load_dir: Path | None = None,
    embeddings: Sequence[Path] = (),
    searches: Sequence[Path] = (),
    host: str = LOOPBACK[0],
) -> Flask:
    app = Flask(__name__)
    finder = RunFinder(config)
    pools = ThreadPools()
    catalog = WeightCatalog(finder, load_dir, [*algorithms, *TH2VEC_TASKS])
    maps = MapApi(EmbeddingSources(finder, catalog, algorithms, embeddings), pools)
    proofs = ProofsApi(finder, catalog, algorithms, pools)
    scenarios = Scenarios(finder.run_dir)
    theorems = TheoremsApi(finder.run_dir, searches)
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
    api("map/points", maps.points, "source", "version")
    api("map/tsne", maps.tsne, "source", "version", "digest")
    api("map/search", maps.search, "source", "version", "digest", "q")
    api("map/theorem", maps.theorem, "source", "version", "digest", "name")
    api("map/goal", maps.goal, "source", "version", "digest", "goal")
    api("problems", proofs.listing)
    api("absence", proofs.absence, "problem")
    api("weights", proofs.weights)
    api("proof", proofs.proof, "problem", "weights", "version", "search")
    api("scenarios", scenarios.listing)
    api("scenario", scenarios.search, "id")
    api("theorems/lists", theorems.lists)
    api("theorems", theorems.theorems, "list")
    api("theorems/search", theorems.search, "list", "theorem")
    api("runs", runs.listing)
    api("run", runs.look, "name")
    api("compare", runs.compare, "runs", "metric")
    guard(app, host, token)
    _explain_errors(app)
    return app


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
        text = "There is no such page. The viewer has those that are named above."
        return render_template("notice.html", title="No such page", text=text), 404
