"""The input features by which a model sees each candidate step.

    bits.py           256 yes-or-no features, which every embedder reads. It joins these three:
      static_bits.py    what never changes: the rule, and the size and form of the result
      occurrences.py    where the result's terms occur: in the goal, a hint or another theorem
      lineages.py       which premises, hints and steps the candidate's own proof has used
    evidence.py       counts and the policy's past scores, for the `evidence` embedder. It uses:
      term_counts.py    how often each term occurs, and in how well scored a theorem
      patterns.py       which terms are equal up to a renaming of variables

A candidate's *parents* are the theorems that its step takes, and its *inputs* are those and its
hint. A *foreign* variable or hypothesis is one that the goal does not have.
"""
