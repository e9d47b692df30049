"""Writes the two lists that ship for the hammer. It needs HOL Light 20230128, and 15 minutes.

python scripts/hammer_data.py
"""

from pathlib import Path

from prooftrace.hammer.benchmark.splits import (
    HELD_OUT_DIGESTS,
    LISTED_SPLITS,
    listed_theorems,
    statement_digest,
)
from prooftrace.hammer.lemmas.citations import CORE_CITATIONS, citations_text
from prooftrace.hammer.settings import LIBRARIES
from prooftrace.hol_light.described import statements_of
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of
from prooftrace.hol_light.tactic_proofs.reader import proofs_of

OTHERS = [f"Library/{name}.ml" for name in ("floor", "permutations", "agm", "words", "bitmatch")]


def main() -> None:
    with Resident().connect() as session:
        CORE_CITATIONS.write_text(citations_text(proofs_of(session).cited_names()))
    listed = {
        file: names for split in LISTED_SPLITS for file, names in listed_theorems(split).items()
    }
    digests: set[str] = set()
    for group in [*LIBRARIES, OTHERS]:
        with Resident(sources_of([Path(file) for file in group])).connect() as session:
            statements = statements_of(session)
            for file, names in listed.items():
                if not any(path.match(file) for path in session.sources):
                    continue
                found = [
                    statements.theorems[x].conclusion for x in names if x in statements.theorems
                ]
                # A later file may have bound the name again.
                found += [
                    proof.root(session, statements.theory).goal.conclusion
                    for proof in proofs_of(session)
                    if proof.file.match(file) and proof.name in names and not proof.lemma
                ]
                digests.update(map(statement_digest, found))
    HELD_OUT_DIGESTS.write_text("".join(f"{digest}\n" for digest in sorted(digests)))


if __name__ == "__main__":
    main()
