import itertools

import numpy as np
import pytest
import torch

from th2vec.drafts import Draft, Grammar
from th2vec.formulas import Formulas
from th2vec.grammar import is_well_formed
from th2vec.models.decoder import Decoder
from th2vec.models.embedder import OrderCode, OrderShape
from th2vec.settings import DecoderSettings
from th2vec.vocabulary import Vocabulary
from utils.errors import InputError
from utils.train.seeds import seeded

SPECIAL = ["<end>/0", "<unknown>/0"]
TOKENS = ["cT/0", "c=/2", "cCOND/3", "f0/0", "f1/0", "f1/1", "b0/0", "b1/0", "!/1", "\\/2", "|-/2"]
VOCABULARY = Vocabulary(SPECIAL + TOKENS, [])


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0, torch.device("cpu")):
        yield


def is_allowed(tokens, limit):
    grammar, draft = Grammar(VOCABULARY), Draft()
    for token in map(VOCABULARY.tokens.index, tokens):
        if not draft.places or not grammar.allowed([draft], limit)[0, token]:
            return False
        grammar.extend(draft, token)
    return not draft.places


def test_the_grammar_allows_just_the_well_formed_formulas_that_are_in_normal_form():
    tokens = ["cT/0", "c=/2", "b0/0", "b1/0", "\\/2"]
    for length in range(1, 6):
        for formula in itertools.product(tokens, repeat=length):
            assert is_allowed(formula, limit=4) == (is_well_formed(formula) and length <= 4)
    for formula in "c=/2 f0/0 f1/1 f0/0", "|-/2 cT/0 |-/2 cT/0 !/1 !/1 b1/0":
        assert is_allowed(formula.split(), limit=9)
    for formula in "c=/2 f1/0 f0/0", "!/1 b0/0", "|-/2 |-/2 cT/0 cT/0 cT/0", "<unknown>/0":
        assert not is_allowed(formula.split(), limit=9)


def test_a_vocabulary_without_a_leaf_is_refused():
    with pytest.raises(InputError, match="raise th2vec_vocabulary_size"):
        Grammar(Vocabulary([*SPECIAL, "c=/2", "b0/0"], []))


@pytest.mark.parametrize("limit", [1, 2, 7, 30])
def test_an_untrained_decoder_writes_only_well_formed_formulas_within_the_limit(limit):
    samples = Decoder(VOCABULARY, DecoderSettings(decoder_size=12)).write(200, limit, 1.0)
    assert all(is_well_formed(samples[row]) for row in range(200))
    assert samples.rows.lengths.max() == (limit if limit != 2 else 1)


@pytest.mark.parametrize("design", ["tree", "plain"])
def test_writing_sees_the_same_logits_as_training(design, monkeypatch):
    decoder = Decoder(VOCABULARY, DecoderSettings(decoder_size=12, decoder_design=design), 5)
    order = OrderCode(len(VOCABULARY.tokens), OrderShape(size=6, tokens=12))
    contents, orders = torch.randn(40, 5), torch.randn(40, 6)
    asked, given = [], []

    def evidence(active, written):
        asked.append(active)
        return order.next_evidence(orders[active], written)

    def drawn(logits, allowed, _):
        given.append(logits)
        return torch.multinomial(allowed.float(), 1)[:, 0]

    monkeypatch.setattr("th2vec.models.decoder._drawn", drawn)
    samples = decoder.write(40, 12, 1.0, contents, evidence)
    by_formula = torch.cat(given)[np.argsort(np.concatenate(asked), kind="stable")]
    forced = decoder(samples, contents) + order.evidence(orders, samples.rows)
    torch.testing.assert_close(forced, by_formula, atol=1e-4, rtol=1e-4)


def test_a_token_is_not_seen_before_it_is_predicted():
    decoder = Decoder(VOCABULARY, DecoderSettings(decoder_size=12))
    pair = ["c=/2", "f0/0", "cT/0"], ["c=/2", "f0/0", "cCOND/3", "f1/0", "f0/0", "f0/0"]
    logits = decoder(Formulas.of(pair))
    torch.testing.assert_close(logits[:3], logits[3:6])
