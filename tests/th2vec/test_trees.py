import random

import numpy as np
import pytest
import torch

from th2vec.features import Bags, feature_pairs
from th2vec.formulas import Formulas
from th2vec.grammar import parts_of
from th2vec.models.encoders import make_encoder
from th2vec.overlap import overlaps
from th2vec.settings import EncoderSettings
from th2vec.trees import HYPOTHESES, LEFT, REPEATED, RIGHT, ZONES
from th2vec.vocabulary import Vocabulary, common_tokens

TOKENS = ["f0/0", "f1/0", "cT/0", "c~/1", "c=/2", "|-/2", "cCOND/3"]


@pytest.fixture(scope="module")
def formulas():
    """Random tokens: whole trees, trees that are cut short, and several in a row."""
    generator = random.Random(0)
    return Formulas.of(
        generator.choices(TOKENS, [4, 3, 3, 2, 3, 2, 1], k=generator.randint(1, 30))
        for _ in range(200)
    )


def known_features(formulas):
    return np.unique(feature_pairs(formulas.forest, formulas.forest.owners)[0])


def test_the_forest_is_what_a_recursive_parser_finds(formulas):
    forest = formulas.forest
    for row, start in enumerate(formulas.rows.offsets[:-1]):
        tokens, seen = formulas[row], {}

        def walk(at, parent, slot):
            end = at + 1
            for child in range(parts_of(tokens[at])[1]):  # noqa: B023
                end = walk(end, at, child + 1) if end < len(tokens) else end  # noqa: B023
            found[at] = end, parent, slot  # noqa: B023
            return end

        found, at = {}, 0
        while at < len(tokens):
            at = walk(at, at, 0)
        for at, (end, parent, slot) in sorted(found.items()):
            node, subtree = start + at, tuple(tokens[at:end])
            assert (forest.ends[node], forest.parents[node]) == (start + end, start + parent)
            assert (forest.slots[node], forest.earlier[node]) == (slot, seen.get(subtree, node))
            seen[subtree] = node


def test_zones_set_apart_what_the_sides_of_an_equation_differ_in():
    formula = ["|-/2", "cT/0", "c=/2", "cA/1", "c~/1", "f0/0", "cB/1", "c~/1", "f0/0"]
    zones = [HYPOTHESES, HYPOTHESES, RIGHT, LEFT, LEFT, REPEATED, RIGHT, RIGHT, REPEATED]
    assert Formulas.of([formula]).forest.zones.tolist() == zones


def test_features_tell_which_variables_are_the_same_but_not_their_numbers():
    def features(text):
        return set(known_features(Formulas.of([text.split()])))

    swapped = features("c=/2 c+/2 f0/0 f1/0 c+/2 f1/0 f0/0")
    assert len(swapped - features("c=/2 c+/2 f7/0 f3/0 c+/2 f3/0 f7/0")) == 1  # The whole's hash.
    assert len(swapped - features("c=/2 c+/2 f0/0 f1/0 c+/2 f2/0 f3/0")) > 1


def test_overlap_finds_a_subterm_in_the_steps_own_conjecture():
    steps = Formulas.of([["c=/2", "cA/1", "cB/1", "f0/0", "cT/0"]] * 2)
    conjectures = Formulas.of([["c~/1", "cA/1", "cB/1", "f3/0"], ["c~/1", "cA/1", "cT/0"]])
    features = overlaps(steps.forest, conjectures.forest, np.array([0, 1]))
    assert features[:, 2 * ZONES + LEFT].tolist() == [1, 0]
    assert features[:, 4 * ZONES + LEFT].tolist() == [0.75, 0]


def encoder_for(formulas, kind):
    tokens = common_tokens(formulas, np.arange(len(formulas)), 6)
    vocabulary = Vocabulary(tokens, known_features(formulas).tolist())
    return make_encoder(EncoderSettings(encoder=kind, hidden_size=16), vocabulary).eval()


@pytest.mark.parametrize("kind", ["tree", "cnn", "transformer"])
def test_a_vector_does_not_depend_on_the_rest_of_its_batch(formulas, kind):
    encoder = encoder_for(formulas, kind)
    together = encoder.encode(formulas)
    for row in range(0, 200, 20):
        alone = encoder.encode(Formulas.of([formulas[row]]))
        torch.testing.assert_close(alone[0], together[row], atol=1e-4, rtol=0)


def test_the_tree_encoders_gradient_is_that_of_a_dense_product(formulas):
    encoder = encoder_for(formulas, "tree")
    del encoder.blocks[:]
    bags = Bags.of(formulas, known_features(formulas), zoned=True)
    dense = (torch.from_numpy(bags.matrix.toarray()) @ encoder.table).view(len(formulas), -1)
    ours, theirs = (
        torch.autograd.grad(vectors.sin().sum(), encoder.table)
        for vectors in (encoder(bags), dense)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
