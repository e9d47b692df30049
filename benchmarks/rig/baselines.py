"""The simple methods that th2vec's models are measured against, on the same tokens and splits."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize

from th2vec.dataset import Dataset
from th2vec.formulas import Formulas
from th2vec.ragged import Array, run_starts
from th2vec.retrieval.questions import Questions
from th2vec.retrieval.scoring import ranking_metrics
from th2vec.trees import mix
from utils.metrics import Metrics

GRAMS = (1, 2, 3, 5, 8)  # the lengths of the n-grams
BITS = 22  # of an n-gram's hash
SGD_BATCH = 8192
NEIGHBOURS = 32  # the nearest proofs, which vote for their lemmas
MIXES = (1, 1.5, 2, 3, 4)  # the weights of the votes against TF-IDF
QUERY_BATCH = 64


def ngrams(data: Dataset, splits: dict[str, Array]) -> dict[str, float]:
    """Scores logistic regression on a step's hashed n-grams, after one epoch of averaged SGD."""
    train, test = (data.steps.indices(splits[split]) for split in ("train", "test"))
    model = SGDClassifier("log_loss", alpha=1e-9, learning_rate="constant", eta0=1, average=True)

    def batches(steps: Array) -> Iterator[tuple[sparse.csr_array, Array]]:
        for some in np.array_split(steps, 1 + len(steps) // SGD_BATCH):
            yield _hashed(data.formulas.take(data.steps.values[some])), data.useful[some]

    for inputs, useful in batches(np.random.default_rng(0).permutation(train)):
        model.partial_fit(inputs, useful, classes=[False, True])
    right = np.concatenate([model.predict(inputs) == useful for inputs, useful in batches(test)])
    lines = data.lines[data.steps.values]
    unseen = ~np.isin(lines[test], np.delete(lines, test))
    return {"accuracy": right.mean(), "accuracy_unseen": right[unseen].mean()}


def _hashed(steps: Formulas) -> sparse.csr_array:
    """Returns [steps, 2**BITS]: which hashed n-grams each step has, scaled to unit length."""
    tokens = steps.alphabet.hashes[steps.rows.values]
    owners = steps.rows.owners
    hashes = np.zeros_like(tokens)
    parts = []
    for length in range(1, max(GRAMS) + 1):
        hashes = mix(hashes[: len(tokens) - length + 1], tokens[length - 1 :])
        if length in GRAMS:
            rows = owners[: len(hashes)]
            buckets = (hashes >> np.uint64(64 - BITS)).astype(np.int64)
            is_within_one_step = rows == owners[length - 1 :]
            parts.append(((rows << BITS) | buckets)[is_within_one_step])
    keys = np.sort(np.concatenate(parts))
    keys = keys[run_starts(keys)]
    starts = np.searchsorted(keys, np.arange(len(steps) + 1) << BITS).astype(np.int32)
    columns = (keys & (2**BITS - 1)).astype(np.int32)
    return normalize(sparse.csr_array((np.ones(len(keys)), columns, starts), (len(steps), 2**BITS)))


def lexical(data: Dataset, splits: dict[str, Array]) -> dict[str, float]:
    """Scores TF-IDF on tokens and their pairs, votes of the nearest proofs, and a mix of the two.

    The mix is the one that does best on test, which can only favour the baseline.
    """
    known = np.flatnonzero(~data.is_test)
    questions = Questions(data, known, common=50, routine=True)
    vectorizer = TfidfVectorizer(
        lowercase=False, token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True
    )
    texts = [" ".join(data.formulas[formula]) for formula in data.statements]
    vectorizer.fit(texts[theorem] for theorem in np.flatnonzero(questions.theorems_in(known)))
    vectors = vectorizer.transform(texts)

    metrics = Metrics()
    asked = questions.asked_by(splits["test"])
    for proofs in np.array_split(asked, 1 + len(asked) // QUERY_BATCH):
        cosines = (vectors[data.conjectures[proofs]] @ vectors.T).toarray()
        weights = cosines[:, data.conjectures[known]]
        threshold = np.sort(weights)[:, -NEIGHBOURS:][:, :1]
        weights[weights < threshold] = 0
        votes = normalize(weights, "l1") @ questions.wanted[known]
        offered = questions.pool & questions.visible(proofs, np.arange(len(texts)))
        mixes = {f"mix {weight}": cosines + weight * votes for weight in MIXES}
        for method, scores in {"tfidf": cosines, "votes": votes, **mixes}.items():
            own = ranking_metrics(scores, offered, questions.wanted[proofs].toarray() > 0)
            metrics.add({f"{method}_{name}": metric for name, metric in own.items()})
    means = metrics.values_now()
    best = max(MIXES, key=lambda weight: means[f"mix {weight}_recall_at_10"])
    chosen = {name.replace(f"mix {best}_", "mix_"): value for name, value in means.items()}
    return {**chosen, "pool": int(questions.pool.sum())}
