import pytest
import torch
from torch import nn

from tests.support.toy import Line, make_run
from utils.train.weights import FixedState, state_of, weights_of


class Counting(nn.Linear):
    """It replaces its buffer in each pass."""

    def __init__(self):
        super().__init__(2, 2)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, inputs):
        self.calls = self.calls + 1
        return super().forward(inputs)


class Hooked(Counting):
    """It holds its weight in other units than it stores it in."""

    def __init__(self):
        super().__init__()
        self.register_state_dict_post_hook(Hooked.store)
        self.register_load_state_dict_post_hook(self.restore)

    @staticmethod
    def store(module, state, prefix, _):
        state[f"{prefix}weight"] = 2 * state[f"{prefix}weight"]

    @staticmethod
    def restore(module, _):
        module.weight.data /= 2


@pytest.mark.parametrize("layer", [Counting, Hooked, lambda: nn.BatchNorm1d(2)])
def test_a_roles_quick_way_to_the_state_agrees_with_torchs(tmp_path, layer):
    class Layered(Line):
        def build(self):
            return {"layer": layer()}

    task = make_run(tmp_path, Layered).task
    state = FixedState(task)
    task.modules["layer"](torch.ones(2, 2))
    torch.testing.assert_close(state.tensors(), state_of(task))
    changed = {name: tensor + 1 for name, tensor in weights_of(task).items()}
    state.load(changed)
    torch.testing.assert_close(state_of(task), changed)
    with pytest.raises(RuntimeError, match="size mismatch"):
        state.load(changed | {"layer.bias": torch.ones(1)})
