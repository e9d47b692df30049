"""The commands that run roles. torch is imported only once the arguments have been read."""

import argparse
from collections.abc import Callable, Sequence

from utils.cli import (
    DONE,
    NEGATIVE,
    Parser,
    at_least,
    command,
    load_config,
    print_json,
)
from utils.commands.arguments import (
    ENGINES,
    add_limits,
    add_lineage,
    add_task,
    check_engine,
    choose_task,
)
from utils.errors import NotFiniteError
from utils.log import say, start_logging
from utils.outputs import outliving_readers
from utils.signals import StopSignals, end_at_once_on_ctrl_c

_DESCRIPTIONS = {
    "syn": "Own the weights: apply updates, broadcast, and write checkpoints and metrics.",
    "ack": "Compute gradients on the newest weights, and push them to SYN.",
    "wrk": "Act with the newest weights, and store the rollouts for ACK.",
    "tst": "Score the newest weights on validation data, so that SYN can keep the best.",
    "run": "Run SYN, ACK, WRK and TST together. Ctrl-C saves; starting again resumes.",
}

_RESULT_FIELDS = (
    "version",
    "env_steps",
    "updates_applied",
    "updates_rejected",
    "weights_sha256",
    "best",
)


def role_command(role: str, task: str | None = None) -> Callable[[], int]:
    """Make the command that runs one role, or all. Without a `task`, it takes `--task`."""

    @command
    def main(argv: Sequence[str]) -> int:
        parser = _parser(role, task)
        arguments = parser.parse_args(argv)
        choose_task(parser, arguments)
        if role == "run":
            check_engine(arguments)
        else:
            start_logging(role.upper())
        try:
            with outliving_readers():
                return _run(role, arguments)
        except NotFiniteError as error:
            say(f"error: {error.advice()}")
            return NEGATIVE
        except KeyboardInterrupt:
            return DONE

    return main


def _parser(role: str, task: str | None) -> Parser:
    parser = Parser(description=_DESCRIPTIONS[role])
    parser.set_defaults(minutes=None, steps=None, env_steps=None, fresh=None)
    parser.set_defaults(json=False, acks=0, wrks=0)
    parser.add_config()
    add_task(parser, task)
    if role in ("syn", "run"):
        add_limits(parser)
        add_lineage(parser)
        parser.add_json()
    if role == "run":
        parser.add_argument("--acks", type=at_least(int, 1), default=1, help="how many ACKs")
        parser.add_argument("--wrks", type=at_least(int, 0), default=1, help="how many WRKs")
        parser.add_argument(
            "--restarts",
            type=at_least(int, 0),
            default=3,
            help="give up on a role that dies again after this many in a row (default 3)",
        )
        where = parser.add_mutually_exclusive_group()
        where.add_argument(
            "--serial", action="store_true", help="take turns in one process; repeatable for a seed"
        )
        where.add_argument(
            "--engine",
            choices=ENGINES,
            default="local",
            help="where the roles run (default local)",
        )
        parser.add_argument(
            "--slurm",
            action="append",
            default=[],
            metavar="[ROLE:]KEY=VALUE",
            help="an option of sbatch, such as time=600 or ack:partition=gpu",
        )
    return parser


def _run(role: str, arguments: argparse.Namespace) -> int:
    end_at_once_on_ctrl_c()
    from utils.iota import loop
    from utils.iota.launch import launcher
    from utils.train.assembly import load_task_class
    from utils.train.run import Limits, Run, schema_of
    from utils.train.run.lineage import begin_fork, derived_config

    task_class = load_task_class(arguments.task)
    config = load_config(arguments, schema_of(task_class))
    if role in ("syn", "run"):
        fresh = bool(arguments.fresh)
        config = derived_config(task_class, config, arguments.fork, arguments.replay, fresh)
    limits = Limits(arguments.minutes, arguments.steps, env_steps=arguments.env_steps)
    limits.require_fit_for(task_class)
    wrks = arguments.wrks if task_class.has_actors() else 0
    workers = ["wrk"] * wrks + ["ack"] * arguments.acks + ["tst"]
    code = DONE
    if role == "run" and not arguments.serial:
        plan = launcher.LaunchPlan(
            task=arguments.task,
            config=config,
            workers=workers,
            limits=limits,
            fresh=bool(arguments.fresh),
            restarts=arguments.restarts,
            engine=arguments.engine,
            slurm_options=arguments.slurm,
            sets_threads=config.states("threads"),
        )
        run, code = launcher.launch(task_class, plan)
    else:
        signals = StopSignals()
        run = Run(
            task_class, config, role="syn" if role == "run" else role, inherit=not arguments.fresh
        )
        if arguments.fresh:
            run.move_aside()
        begin_fork(run)
        if role == "run":
            loop.run_serially(run, workers, limits, signals)
        else:
            loop.run_role(role, run, limits, signals, launched=False)
    if arguments.json and code == DONE:
        status = run.directory.status()
        if status.is_written:
            print_json({name: getattr(status, name) for name in _RESULT_FIELDS})
    return code
