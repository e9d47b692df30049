"""Compares `lm`, `search` and `ppo` from one checkpoint, and `search` with no recorded proofs.

    python benchmarks/reinforcement.py runs/rl --plot docs/reinforcement.svg

Each core trains one run at a time. It prints Markdown tables of their last weights on test
problems. Started again, it goes on with the runs and scores that the folder lacks.
"""

import os
import statistics
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from matplotlib import rc_context
from matplotlib.figure import Figure
from rig.evaluating import by_length
from rig.printing import Row, parser_of, print_table
from rig.trials import Trial, outcomes

from prooftrace.learn.settings import SHIPPED
from prooftrace.search.comparison import paired_interval
from prooftrace.search.report import Outcome, by_theorem, mean_over_theorems, share, timed_out_count
from utils.train.checkpoint import Checkpoint

COLOURS = {"lm": "#777777", "search": "#0072b2", "ppo": "#d55e00"}
ACKS = {"lm": 1, "search": 3, "ppo": 1}
"""ACKs beside the one WRK. That of `search` never waits, and would take half the core from one."""
SEEDS = range(3)

Scores = Sequence[Sequence[Outcome]]  # for each seed


def train_all(trials: Sequence[Trial]) -> None:
    cores: SimpleQueue[int] = SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def train(trial: Trial) -> None:
        core = cores.get()
        try:
            trial.train(core)
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as pool:
        list(pool.map(train, trials))


def gain(scores: Scores, over: Scores) -> str:
    """Formats the mean gain and its interval, paired by problem and seed, clustered by theorem."""
    gains = [
        (ours.theorem, ours.proved - theirs.proved)
        for pair in zip(scores, over, strict=True)
        for ours, theirs in zip(*(sorted(s, key=lambda o: o.problem) for s in pair), strict=True)
    ]
    low, high = paired_interval(by_theorem(gains))
    return (
        f"{100 * statistics.mean(g for _, g in gains):+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
    )


def shorter(found: Sequence[Outcome]) -> str:
    savings = [o.recorded_steps - len(o.proof) for o in found if o.proof]
    return f"{sum(saved > 0 for saved in savings)} of {len(savings)}"


def comparison(
    start: Sequence[Outcome], trials: Mapping[str, Sequence[Trial]], split: str
) -> Iterator[Row]:
    scores = {name: [t.outcomes("long", split) for t in seeds] for name, seeds in trials.items()}
    titles = "mean", "over theorems", "against the start", "against `lm`", "shorter than recorded"
    yield "", "training steps", f"proved of {len(start)}, by seed", *titles, "cut by time"
    means = f"{share(start):.1%}", f"{mean_over_theorems(start):.1%}"
    proved = sum(outcome.proved for outcome in start)
    yield "the start", "", proved, *means, "", "", shorter(start), timed_out_count(start)
    for name, seeds in scores.items():
        steps = statistics.mean(Checkpoint.read(t.last_weights).steps for t in trials[name])
        pooled = [outcome for seed in seeds for outcome in seed]
        yield (
            f"`{name}`",
            f"{steps:,.0f}",
            ", ".join(str(sum(outcome.proved for outcome in seed)) for seed in seeds),
            f"{share(pooled):.1%}",
            f"{mean_over_theorems(pooled):.1%}",
            gain(seeds, [start] * len(seeds)),
            "" if name == "lm" else gain(seeds, scores["lm"]),
            shorter(pooled),
            timed_out_count(pooled),
        )


def lengths(found: Sequence[Outcome]) -> Iterator[Row]:
    bands = by_length(found, "standard")
    parts = [*bands.values(), found]
    yield "recorded steps", *bands, "all"
    yield "proved", *(f"{sum(o.proved for o in part)} of {len(part)}" for part in parts)
    yield "shorter than recorded", *map(shorter, parts)


def plot(trials: Mapping[str, Sequence[Trial]], withheld: Trial, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    compared, solved = figure.subplots(1, 2)
    for name, seeds in trials.items():
        for trial in seeds:
            style = {"color": COLOURS[name], "label": name if trial.seed == 0 else None}
            compared.plot(*trial.curve("validation/proved"), ".-", **style)
    compared.set(title="From the same checkpoint", ylabel="share that TST proves")
    compared.legend(frameon=False, loc="upper left")
    solved.plot(*withheld.curve("rollouts/solved"), color=COLOURS["search"])
    solved.set(title="search with no recorded proofs", ylabel="training problems with a proof")
    for axes in (compared, solved):
        axes.set(xlabel="CPU minutes", xlim=0)
        axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("folder", type=Path, help="for the runs")
    parser.add_argument("--start", type=Path, default=SHIPPED, help="of configs/best.json's shape")
    parser.add_argument("--minutes", type=float, default=15, help="of CPU time, for each run")
    parser.add_argument("--withheld_minutes", type=float, default=6, help="for the last one")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--only", nargs="+", metavar="RUN", help="only train these, such as lm-0")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    folder = options.folder
    start = options.start
    minutes = options.minutes
    trials = {
        name: [
            Trial(folder / f"{name}-{n}", name, "continue.json", n, start, minutes, acks)
            for n in SEEDS
        ]
        for name, acks in ACKS.items()
    }
    withheld = Trial(
        folder / "withheld", "search", "withheld.json", 0, None, options.withheld_minutes
    )
    everything = [*(trial for seeds in trials.values() for trial in seeds), withheld]
    train_all([t for t in everything if not options.only or t.folder.name in options.only])
    if options.only:
        return
    before = outcomes(folder / "start", "lm", start, "long", options.split)
    print_table(comparison(before, trials, options.split))
    print_table(lengths(withheld.outcomes("standard", options.split)))
    if options.plot:
        plot(trials, withheld, options.plot)


if __name__ == "__main__":
    main()
