"""Clustered vectors and filler text, standing in for a news corpus."""

from datetime import date, timedelta

import numpy as np

DIMENSIONS = 384
FIRST_DAY = date(2024, 1, 1)
DAYS = 700
TOPICS = np.random.default_rng(0).normal(size=(1000, DIMENSIONS)).astype(np.float32)
# Text embeddings vary along far fewer directions than they have.
DIRECTIONS = np.random.default_rng(1).normal(size=(48, DIMENSIONS)).astype(np.float32) / 7
LETTERS = np.random.default_rng(2).choice(list("abcdefghijklmnopqrstuvwxyz"), (20_000, 5))
WORDS = np.array(["".join(letters) for letters in LETTERS])


def vectors(rng, count):
    topics = TOPICS[rng.integers(len(TOPICS), size=count)]
    points = topics + rng.normal(size=(count, len(DIRECTIONS))).astype(np.float32) @ DIRECTIONS
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def text(rng, sentences):
    """Sentences of 19 words."""
    words = WORDS[rng.integers(len(WORDS), size=(sentences, 19))].tolist()
    return " ".join(" ".join(sentence).capitalize() + "." for sentence in words)


def day(number):
    return FIRST_DAY + timedelta(days=int(number))


def cutoff_passing(share):
    return day(round(DAYS * share) - 1)
