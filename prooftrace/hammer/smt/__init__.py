"""Premise selection with the SMT solver Z3. `selection.py` asks the questions."""
