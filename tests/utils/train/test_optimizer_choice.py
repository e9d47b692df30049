import pytest
import torch

from tests.support.learning import run_of
from utils.errors import InputError
from utils.train.fitting import fit
from utils.train.run import Limits
from utils.train.weights import weights_of

CHOICES = {
    "Adadelta": {"rho": 0.5},
    "Adafactor": {"d": 2.0},
    "Adagrad": {"initial_accumulator_value": 0.1},
    "Adam": {"betas": [0.5, 0.6], "amsgrad": True},
    "Adamax": {},
    "AdamW": {"foreach": True},
    "ASGD": {},
    "Muon": {"ns_steps": 3},
    "NAdam": {"momentum_decay": 0.1},
    "RAdam": {},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "Rprop": {"etas": [0.4, 1.3]},
    "SGD": {"nesterov": True, "momentum": 0.5},
}


@pytest.mark.parametrize("name", CHOICES)
def test_a_resumed_run_steps_as_the_optimizer_does_in_a_plain_loop(tmp_path, name):
    arguments = CHOICES[name]
    keys = {"optimizer": name, "optimizer_args": arguments, "grad_norm_max": 0, "batch_size": 49}
    plain = run_of(tmp_path, **keys).task
    for steps in 2, 5:
        fit(run := run_of(tmp_path, **keys), Limits(steps=steps))

    weights = list(plain.modules.parameters())
    common = {"lr": 0.02} if name == "Rprop" else {"lr": 0.02, "weight_decay": 0}
    own = [weight for weight in weights if weight.ndim == 2 or name != "Muon"]
    optimizers = [getattr(torch.optim, name)(own, **common, **arguments)]
    if name == "Muon":
        optimizers.append(torch.optim.AdamW([w for w in weights if w.ndim != 2], **common))
    for _ in range(5):
        plain.modules.zero_grad()
        (plain.loss(plain.collate(list(plain.examples("train"))))["error"].total / 49).backward()
        for optimizer in optimizers:
            optimizer.step()
    tolerance = 2e-3 if name == "Muon" else 1e-5  # Muon computes in bfloat16.
    torch.testing.assert_close(weights_of(run.task), weights_of(plain), atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"optimizer": "adom"}, "one of adadelta, .*, not adom"),
        ({"optimizer": "LBFGS"}, "computes the loss again"),
        ({"optimizer_args": {"rho": 1}}, "adam takes no rho, but betas"),
        ({"optimizer_args": {"lr": 1}}, "set the key learning_rate"),
        ({"optimizer_args": {"eps": -1}}, "Invalid epsilon"),
        ({"optimizer": "rprop", "weight_decay": 0.1}, "has no weight_decay"),
    ],
)
def test_a_bad_choice_is_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        fit(run_of(tmp_path, **keys), Limits(steps=1))
