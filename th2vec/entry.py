"""The entry points of the th2vec_* commands. Each imports its command only when it is called."""

from utils.commands.entry import silent_ctrl_c


def th2vec_train() -> int:
    with silent_ctrl_c():
        from th2vec.commands import th2vec_train
    return th2vec_train()


def th2vec_eval() -> int:
    with silent_ctrl_c():
        from th2vec.commands import th2vec_eval
    return th2vec_eval()


def th2vec_embed() -> int:
    with silent_ctrl_c():
        from th2vec.commands import th2vec_embed
    return th2vec_embed()
