"""The arguments of th2vec_train, th2vec_eval and th2vec_embed. Parsing them needs no torch."""

from collections.abc import Sequence

from th2vec.settings import CHOICE
from utils.cli import DONE, Parser, command, print_json
from utils.commands.train import train_command
from utils.files import expand_home
from utils.signals import end_at_once_on_ctrl_c

th2vec_train = train_command(CHOICE.task_to_train)


@command
def th2vec_eval(argv: Sequence[str]) -> int:
    parser = _parser("Score a trained model.")
    parser.add_split("test")
    arguments = parser.parse_args(argv)
    end_at_once_on_ctrl_c()
    from th2vec.jobs import evaluate

    results = evaluate(arguments)
    if arguments.json:
        print_json(results)
    return DONE


@command
def th2vec_embed(argv: Sequence[str]) -> int:
    parser = _parser(
        "Write a vector for each named theorem of the data, with its name and statement, "
        "for the viewer and for TensorBoard's projector.",
        "tensorboard_log_dir",
    )
    parser.add_argument(
        "--out", type=expand_home, metavar="FILE", help="by default RUN/theorems.embeddings"
    )
    arguments = parser.parse_args(argv)
    end_at_once_on_ctrl_c()
    from th2vec.jobs import embed

    results = embed(arguments)
    if arguments.json:
        print_json(results)
    return DONE


def _parser(description: str, *short_forms: str) -> Parser:
    parser = Parser(
        description=f"{description} The weights are --load_dir, else the run's best or latest, "
        "else those of the shipped retriever."
    )
    parser.add_config("device", "run_dir", "save_dir", "load_dir", *short_forms)
    parser.add_argument(
        "--data",
        type=expand_home,
        metavar="DIR",
        help="other files in HolStep's format: a folder, an archive or one file",
    )
    parser.add_json()
    return parser
