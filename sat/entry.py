"""The entry points of the sat_* commands. Each imports its command only when it is called."""

from utils.commands.entry import silent_ctrl_c


def sat_generate() -> int:
    with silent_ctrl_c():
        from sat.commands import sat_generate
    return sat_generate()


def sat_train() -> int:
    with silent_ctrl_c():
        from sat.commands import sat_train
    return sat_train()


def sat_eval() -> int:
    with silent_ctrl_c():
        from sat.commands import sat_eval
    return sat_eval()


def sat_solve() -> int:
    with silent_ctrl_c():
        from sat.commands import sat_solve
    return sat_solve()
