import os

import numpy as np
import pytest

from prooftrace.formats.statements import core_statements
from prooftrace.hammer.learning.networks import shipped_policy
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.policy import weight_shapes
from prooftrace.hammer.prover import Hammer
from prooftrace.hammer.tactics import KINDS
from prooftrace.hol_light.resident import Resident
from tests.support.hol.residents import own_residents
from utils.storage.envelope import CHECKPOINT_AS_NUMPY


@pytest.fixture(scope="session")
def core():
    return LemmaIndex(core_statements())


@pytest.fixture(scope="module")
def prover(hol_light, request):
    """Its resident is a fork of `toplevel`, as a load of the whole core takes minutes.

    With $PROOFTRACE_TEST_RESIDENT it starts as a user's does, and stays in that folder.
    """
    with own_residents() as patch:
        if kept := os.environ.get("PROOFTRACE_TEST_RESIDENT"):
            patch.setenv("XDG_RUNTIME_DIR", kept)
        else:
            request.getfixturevalue("toplevel").fork_into(Resident())
        yield Hammer.on(Resident().connect, shipped_policy())


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """A file of random weights, such as release 2e5e673 trained."""
    path, generator = tmp_path_factory.mktemp("weights") / "bundle", np.random.default_rng(0)
    arrays = {
        f"weights/policy.{name}": generator.normal(scale=0.3, size=shape)
        for name, shape in weight_shapes(4).items()
    }
    CHECKPOINT_AS_NUMPY.write(path, {"assets": {"kinds": list(KINDS)}}, arrays)
    return path
