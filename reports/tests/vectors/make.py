"""Writes the expected values in this folder, from SciPy 1.16.3 and Apache Otava 0.8.0.

    pip install scipy==1.16.3 apache-otava==0.8.0 && python make.py
"""

import json
from pathlib import Path

import numpy as np
from otava.analysis import compute_change_points
from scipy import stats

random = np.random.default_rng(6)


def u_test(x, y, **options):
    return stats.mannwhitneyu(x, y, **options).pvalue


def interval(baseline, candidate):
    """The least and greatest shift that the exact test does not reject at 5%."""
    shifts = np.sort(np.subtract.outer(candidate, baseline), axis=None)

    def kept(shift):
        return u_test(candidate - shift, baseline, method="exact") > 0.05

    if kept(shifts[0] - 0.5):
        return None
    low = next(shift for shift in shifts if kept(shift + 0.5))
    high = next(shift for shift in shifts[::-1] if kept(shift - 0.5))
    return [int(low), int(high)]


def rank_vectors():
    sizes = [(1, 1), (2, 5), (3, 3), (4, 4), (5, 5), (3, 9), (7, 7), (7, 6), (8, 8)]
    for n, m in sizes + [(12, 15), (30, 30)]:
        for shift in [0, 300, -900]:
            pool = random.choice(1000, n + m, replace=False) * 2
            baseline, candidate = pool[:n], pool[n:] + shift + 1
            p = u_test(baseline, candidate, method="exact")
            yield baseline, candidate, p, interval(baseline, candidate)
    every_permutation = stats.PermutationMethod(n_resamples=np.inf)
    for n, m in sizes[1:]:
        for low, high in [(0.2, 0.2), (0.2, 2), (3, 1), (3, 9)]:
            sides = [random.poisson(low, n), random.poisson(high, m)]
            baseline, candidate = (np.where(side > 7, np.inf, side) for side in sides)
            yield baseline, candidate, u_test(baseline, candidate, method=every_permutation), None


def series_vectors():
    for _ in range(12):
        lengths = random.integers(8, 45, random.integers(1, 5))
        levels = random.choice([1000, 1150, 1400, 800], len(lengths))
        values = np.round(np.repeat(levels, lengths) + random.normal(0, 25, lengths.sum()))
        found, _ = compute_change_points(values.tolist(), 50, 0.0001, 0.05)
        yield {"values": spelled(values), "changes": [int(change.index) for change in found]}


def spelled(values):
    return ["never" if np.isinf(value) else int(value) for value in values]


def write(name, rows):
    lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    Path(__file__).with_name(name).write_text("".join(lines))


write(
    "ranks.jsonl",
    (
        {"baseline": spelled(a), "candidate": spelled(b), "p": float(p), "interval": bounds}
        for a, b, p, bounds in rank_vectors()
    ),
)
write("series.jsonl", series_vectors())
