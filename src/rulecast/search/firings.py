"""Which of a model's rules hold in each row of a block, as a byte for every eight rules.

A score is then a look-up for each byte, and sums over the rules' rows are histograms of bytes.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.blocks import Among, Block, Slopes
from rulecast.search.questions import covers_of
from rulecast.search.target import Floats, Singles

Firings = list[NDArray[np.uint8]]  # Eights of rules by rows.

_HOLDS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little").astype(float)


def firings_of(block: Block, rules: tuple[Among, ...]) -> Firings:
    if block.memory.get("fired") != rules:
        covers, words = covers_of(block, rules), -(-block.size // 8)

        def packed(first: int) -> NDArray[np.uint8]:
            codes = np.zeros(words, np.uint64)
            for bit, cover in enumerate(covers[first : first + 8]):
                _spread(cover, bit, codes)
            return codes.view(np.uint8)[: block.size]

        firings = block.threads.map(packed, range(0, len(rules), 8))
        block.memory |= {"firings": firings, "fired": rules}
    return list(block.memory["firings"])


def scores_of(firings: Firings, weights: Floats, rows: slice) -> Singles:
    """The sum of the weights of the rules that hold in each of some rows."""
    scores = np.zeros(len(firings[0][rows]), np.float32)
    for place, codes in enumerate(firings):
        own = weights[8 * place :][:8]
        _look_up(codes[rows], (_HOLDS[:, : len(own)] @ own).astype(np.float32), scores)
    return scores


def held_by(firings: Firings, rows: NDArray[Any], count: int) -> NDArray[np.uint8]:
    """So many rules by these rows: 1 where it holds."""
    return np.unpackbits([codes[rows] for codes in firings], 0, count, "little")


@dataclass(frozen=True)
class Newton:
    """The gradient in the weights of some rules and, if `curving`, below it the curvature."""

    rules: tuple[Among, ...]
    curving: bool

    def __call__(self, block: Block) -> Floats:
        firings, count = firings_of(block, self.rules), len(self.rules)
        found = np.zeros((1 + 8 * len(firings) * self.curving, 8 * len(firings)))

        def measure(pair: tuple[int, int]) -> None:
            one, other = (slice(8 * place, 8 * place + 8) for place in pair)
            if one == other:
                _by_byte(firings[pair[0]], block.slopes, sums := np.zeros((2, 256), complex))
                found[0, one] = sums.sum(axis=0).real @ _HOLDS
                bends = np.diag(sums.sum(axis=0).imag)
            else:
                bends = np.zeros((256, 256))
                _by_pair(firings[pair[0]], firings[pair[1]], block.slopes, bends)
            if self.curving:
                found[1:][one, other] = _HOLDS.T @ bends @ _HOLDS
                found[1:][other, one] = found[1:][one, other].T

        pairs = combinations_with_replacement(range(len(firings)), 2)
        block.threads.map(measure, [pair for pair in pairs if self.curving or pair[0] == pair[1]])
        return found[: 1 + count, :count]


@kernel
def _spread(cover: NDArray[np.uint8], bit: int, codes: NDArray[np.uint64]) -> None:
    """Each of a byte's bits goes into a byte of its own."""
    for index in range(len(cover)):
        copies = np.uint64(cover[index]) * np.uint64(0x0101010101010101)
        own = (copies & np.uint64(0x8040201008040201)) + np.uint64(0x7F7F7F7F7F7F7F7F)
        codes[index] |= (own >> np.uint64(7) & np.uint64(0x0101010101010101)) << np.uint64(bit)


@kernel
def _look_up(codes: NDArray[np.uint8], table: Singles, scores: Singles) -> None:
    for row in range(len(codes)):
        scores[row] += table[codes[row]]


@kernel
def _by_byte(codes: NDArray[np.uint8], slopes: Slopes, sums: NDArray[np.complex128]) -> None:
    """Neighbours go into different sums, since most have one code and would wait for each other."""
    for row in range(len(codes)):
        sums[row & 1, codes[row]] += slopes[row]


@kernel
def _by_pair(
    one: NDArray[np.uint8], other: NDArray[np.uint8], slopes: Slopes, sums: Floats
) -> None:
    for row in range(len(one)):
        sums[one[row], other[row]] += slopes[row].imag
