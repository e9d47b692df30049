"""Pruning a proof, and printing it."""

from prooftrace.hammer.proofs import Proof, pruned
from prooftrace.hammer.tactics import Citation, Tactic


def proof_of(template, *subproofs, lemmas="", goal=None):
    return Proof(goal, Tactic("", template, tuple(map(Citation, lemmas))), 0, subproofs)


def test_pruning_leaves_the_tactics_and_lemmas_that_are_needed():
    left = proof_of("MESON_TAC[{lemmas}]", lemmas="abcdefghijk", goal="left")
    right = proof_of("idle", proof_of("other", goal="right"), goal="right")
    proof = proof_of("idle", proof_of("split", left, right, goal="both"), goal="both")

    def closes(goal, proof):
        template, names = proof.tactic.template, {lemma.name for lemma in proof.tactic.lemmas}
        if template == "idle":
            return closes(goal, *proof.subproofs)
        if template == "split":
            return goal == "both" and all(map(closes, ("left", "right"), proof.subproofs))
        return goal == "right" if template == "other" else goal == "left" and {"c", "j"} <= names

    shortest = pruned(proof, lambda proof: closes(proof.goal, proof))
    assert shortest.text(str) == "split THENL\n [MESON_TAC[c; j]; other]"


def test_branches_are_merged_only_where_that_means_the_same():
    fork = proof_of("B", proof_of("C"), proof_of("D"))
    assert proof_of("A", proof_of("C"), proof_of("C")).text(str) == "A THEN C"
    assert proof_of("A", fork, fork).text(str).split() == (
        ["A", "THENL", "[B", "THENL", "[C;", "D];", "B", "THENL", "[C;", "D]]"]
    )


def test_a_long_tactic_is_wrapped_between_its_lemmas_and_not_within_a_quotation():
    quoted = "`[" + "; ".join("x" * 30) + "]`"
    step = Tactic("", f"A {quoted} THEN B[{{lemmas}}]", (Citation("LEMMA"),) * 20)
    first, *others = Proof(None, step, 0, ()).text(str).splitlines()
    assert first == f"A {quoted} THEN"
    assert max(map(len, others)) <= 78
    assert " ".join(" ".join([first, *others]).split()) == step.text(str)
