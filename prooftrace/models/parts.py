"""Making the torso and the embedder that the config names, be they built in or a user's own."""

import inspect
from collections.abc import Mapping
from typing import Any, TypeVar

import torch

from prooftrace.models.embedders import EMBEDDERS, Embedder
from prooftrace.models.settings import ModelSettings
from prooftrace.models.torsos import TORSOS, Torso
from utils.errors import InputError
from utils.loading import load_class

Part = TypeVar("Part", Torso, Embedder)

_PROBE_PROOFS = 2
_PROBE_LENGTH = 6
_PROBE_CUT = 3
_TOLERANCE = 1e-3


def make_embedder(settings: ModelSettings) -> Embedder:
    name = settings.embedder
    own = EMBEDDERS.get(name) or load_class(name, Embedder)
    return _made(own, name, settings, settings.embedder_args)


def make_torso(settings: ModelSettings) -> Torso:
    name = settings.torso
    torso = _made(TORSOS.get(name) or load_class(name, Torso), name, settings, settings.torso_args)
    if name not in TORSOS and (fault := _fault_of(torso)):
        raise InputError(f"{name}: {fault}")
    return torso


def _made(own: type[Part], name: str, settings: ModelSettings, args: Mapping[str, Any]) -> Part:
    try:
        inspect.signature(own).bind(settings, **args)
    except TypeError as error:
        raise InputError(f"{name}: cannot be made from the settings and {args}: {error}") from None
    return own(settings, **args)


@torch.no_grad()
def _fault_of(torso: Torso) -> str | None:
    """Tries a torso on random tokens, and says how it breaks the contract, if it does.

    One that sees later tokens would learn from the answer, and then fail in every search.
    """
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randn(_PROBE_PROOFS, _PROBE_LENGTH, torso.size, generator=generator)
    torso.eval()
    answer = torso(tokens, ())
    if not (isinstance(answer, tuple) and len(answer) == 2 and answer[0].shape == tokens.shape):
        return "forward should return hidden vectors of the tokens' shape, and a memory"
    whole, _ = answer
    first, memory = torso(tokens[:, :_PROBE_CUT], ())
    rest, _ = torso(tokens[:, _PROBE_CUT:], memory)
    again, _ = torso(tokens[:, _PROBE_CUT:], memory)
    torso.train()
    if not _are_close(first, whole[:, :_PROBE_CUT]):
        return "a torso must be causal, but this one's output depends on later tokens"
    if not _are_close(rest, whole[:, _PROBE_CUT:]):
        return "reading on from its memory should give what reading all tokens at once does"
    if not _are_close(again, rest):
        return "forward must not change the memory that it is given, which a search's forks share"
    return None


def _are_close(first: torch.Tensor, second: torch.Tensor) -> bool:
    return first.shape == second.shape and first.allclose(second, _TOLERANCE, _TOLERANCE)
