import pytest


@pytest.fixture
def config(small_corpus, cache):
    return {
        "prooftrace_corpus": str(small_corpus),
        "prooftrace_dataset_dir": str(cache),
        "prooftrace_embedder": "features",  # the quickest
        "prooftrace_sequence_length": 16,
        "prooftrace_eval_problem_count": 40,
        "prooftrace_lm_iota_test_interval": 50,
    }
