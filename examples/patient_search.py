"""A search of your own: best first, but go back when the value has not risen for a while.

prooftrace_eval configs/dev.json --set prooftrace_search_type=examples/patient_search.py:Patient
"""

from prooftrace.search.branch import Branch, judge
from prooftrace.search.search import Search

PATIENCE = 40


class Patient(Search):
    """Returns to the state with the best value after PATIENCE steps without a better one."""

    def explore(self, root: Branch) -> None:
        branch = best = root
        best_value = -1.0
        while True:  # `take` ends the search, at the goal or when the budget is spent.
            scores, value = judge([branch])[0]
            if value > best_value:
                best = branch.fork()
                best_value = value
            if len(branch.state.steps) < len(best.state.steps) + PATIENCE:
                branch.take(int(scores.argmax()))
            else:
                branch = best.fork()
                for _ in range(3):  # Leave by another way than last time.
                    branch.take(branch.draw(branch.scores(), temperature=2.0))
