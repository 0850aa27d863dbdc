"""Sets of objects as rows of 64-bit words: the positives' words first, then the negatives'."""

import numpy as np
from numpy.typing import NDArray

from rulecast.theory.measure import Integers, Mask

Words = NDArray[np.uint64]


class BitLayout:
    """Where each object's bit lies. No word mixes classes, so a popcount has one error type."""

    def __init__(self, positive: Mask) -> None:
        count = int(positive.sum())
        self.positive_words = -(-count // 64)
        self.words = self.positive_words + -(-(len(positive) - count) // 64)
        self.bits: Integers = np.where(
            positive, np.cumsum(positive) - 1, 64 * self.positive_words + np.cumsum(~positive) - 1
        )
        self._objects = np.zeros(64 * self.words, np.int64)
        self._objects[self.bits] = np.arange(len(positive))
        self._used = np.zeros(64 * self.words, np.bool_)
        self._used[self.bits] = True

    def pack(self, sets: Mask) -> Words:
        padded = np.take(sets, self._objects, axis=1) & self._used
        return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)

    def unpack(self, rows: Words) -> Mask:
        padded = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little").view(np.bool_)
        return np.take(padded, self.bits, axis=1)

    def count(self, rows: Words) -> tuple[Integers, Integers]:
        """The positives and the negatives in each set."""
        ones = np.bitwise_count(rows)
        return (
            ones[..., : self.positive_words].sum(axis=-1, dtype=np.int64),
            ones[..., self.positive_words :].sum(axis=-1, dtype=np.int64),
        )

    def leading(self, rows: Words, count: int) -> Integers:
        """The first `count` objects of each set as a binary number, the first one highest."""
        number = np.zeros(len(rows), np.int64)
        for bit in self.bits[:count]:
            number = 2 * number + (rows.view(np.int64)[:, bit >> 6] >> (bit & 63) & 1)
        return number
