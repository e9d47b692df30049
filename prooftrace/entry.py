"""The entry points of the prooftrace_* commands. Each imports its command when it is called."""

import functools

from prooftrace.algorithms import TASKS
from utils.commands.entry import ROLES, run_role, silent_ctrl_c

# prooftrace_ALGORITHM_ROLE, such as prooftrace_lm_syn, for every algorithm and every role.
globals().update(
    (f"prooftrace_{algorithm}_{role}", functools.partial(run_role, role, task))
    for algorithm, task in TASKS.items()
    for role in ROLES
)


def prooftrace_record() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.record import main
    return main()


def prooftrace_check() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.check import main
    return main()


def prooftrace_extract() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.extract import main
    return main()


def prooftrace_show() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.show import main
    return main()


def prooftrace_eval() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.evaluate import main
    return main()


def prooftrace_compare() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.compare import main
    return main()


def prooftrace_statements() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.statements import main
    return main()


def prooftrace_suggest() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.suggest import main
    return main()


def prooftrace_prove() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.prove import main
    return main()


def prooftrace_viewer() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.viewer import main
    return main()


def prooftrace_scenario() -> int:
    with silent_ctrl_c():
        from prooftrace.commands.scenario import main
    return main()


def iota_sweep() -> int:
    """This one runs any Task. It is here since its `--algo` knows the prover's."""
    with silent_ctrl_c():
        from utils.commands.sweep import sweep_command
    return sweep_command(TASKS)()
