"""Noticing a loss that trains nothing."""

from collections import Counter
from collections.abc import Collection

from utils.errors import InputError

_BATCHES_OF_GRACE = 2
"""A single term may be a constant for a batch or two, as when there is nothing to choose."""

_ADVICE = "look for .item(), .detach(), no_grad, or a module that build() does not return"


class GradientCheck:
    """Raises for a loss, or a term of one, that has had no gradient since this process began."""

    def __init__(self) -> None:
        self._has_trained = False
        self._working_terms: set[str] = set()
        self._failures: Counter[str] = Counter()

    def check_loss(self, terms: Collection[str], has_gradient: bool) -> None:
        """`terms` are those that ought to have given this batch a gradient."""
        self._has_trained |= has_gradient
        if terms and not self._has_trained:
            raise InputError(
                f"the loss ({', '.join(terms)}) has no gradient, so it trains nothing; {_ADVICE}"
            )

    def check_term(self, name: str, has_gradient: bool) -> None:
        if has_gradient:
            self._working_terms.add(name)
        elif name not in self._working_terms:
            self._failures[name] += 1
            if self._failures[name] > _BATCHES_OF_GRACE:
                raise InputError(
                    f"the loss term {name} has no gradient; {_ADVICE}, "
                    "or give it groups=() if it is only a metric"
                )
