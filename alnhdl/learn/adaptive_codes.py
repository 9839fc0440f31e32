"""Armstrong's random-walk code: near levels get near codes, and far levels unrelated ones."""

import math
from collections.abc import Iterable

import numpy as np

from alnhdl.errors import InputError, require
from alnhdl.model import Encoder, Nearest, Test

_WALKS, _DRAWS = 200, 64  # how long to look for a walk that never returns to a code


def random_walk(rng: np.random.Generator, levels: int, bits: int, step: int) -> np.ndarray:
    """Return [level, bit]: different codes, each `step` bits away from the one before."""
    require(1 <= step <= bits, f"a step of {step} does not suit a code of {bits} bits")
    # An even step keeps the code's parity, and a step of every bit only goes back and forth.
    reachable = 2 if step == bits else 1 << bits - (step % 2 == 0)
    draws = min(_DRAWS, 4 * math.comb(bits, step))
    for _ in range(max(_WALKS * 16 // levels, 4) if levels <= reachable else 0):
        code = rng.integers(0, 2, bits, np.uint8)
        walk = {code.tobytes(): code}
        while len(walk) < levels:
            options = (code ^ (rng.permutation(bits) < step) for _ in range(draws))
            if (fresh := next((new for new in options if new.tobytes() not in walk), None)) is None:
                break
            code = walk[fresh.tobytes()] = fresh
        else:
            return np.array(list(walk.values()))
    raise InputError(f"two of {levels} levels would share a code of {bits} bits with step {step}; add bits")


def walk_encoder(walks: Iterable[tuple[int, np.ndarray, np.ndarray]]) -> Encoder:
    """Encode each (field, cuts, walk): a code at or above k of the cuts has level k.

    Every bit starts at 0 and bits that never change are left out, since a leaf may take a complement.
    """
    fields: list[int] = []
    flips: list[tuple[int, ...]] = []
    for field, cuts, walk in walks:
        distinct = np.unique(cuts)  # a level between two equal cuts is never met
        reached = walk[np.append(0, np.searchsorted(cuts, distinct, "right"))]
        changes = [tuple(distinct[bit].tolist()) for bit in (reached[1:] != reached[:-1]).T if bit.any()]
        fields += [field] * len(changes)
        flips += changes
    return Encoder(np.full(len(fields), Test.WALK), np.array(fields), np.arange(len(fields)), tuple(flips))


def nearest_code(first: int, codes: np.ndarray, values: np.ndarray) -> Nearest:
    """Return the decoder that reads signals from `first` on, and gives the nearest code's row of `values`."""
    words = np.packbits(np.pad(codes, ((0, 0), (0, -codes.shape[1] % 64))), 1, "little").view("<u8")
    return Nearest(first + np.arange(codes.shape[1])[None], words[None], values)
