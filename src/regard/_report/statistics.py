"""Confidence intervals and significance tests for shares."""

import math

ALPHA = 0.05
MIN_TEXT_COUNT = 5
"""A share that is based on fewer texts is never reported as significantly different."""

Z_95 = 1.959964


def compute_wilson_interval(share: float, sample_size: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of `share`."""
    z_squared_over_n = Z_95**2 / sample_size
    center = (share + z_squared_over_n / 2) / (1 + z_squared_over_n)
    margin = math.sqrt(z_squared_over_n * share * (1 - share) + z_squared_over_n**2 / 4) / (
        1 + z_squared_over_n
    )
    return max(0.0, min(share, center - margin)), min(1.0, max(share, center + margin))


def compute_fisher_p_value(
    successes: int, sample_size: int, total_successes: int, total_size: int
) -> float:
    """Return the one-sided p-value of Fisher's exact test.

    It is the probability of at least `successes` in a random sample of `sample_size` items, drawn
    from `total_size` items of which `total_successes` are successes.
    """
    log_total, p_value = _compute_log_binomial(total_size, sample_size), 0.0
    for count in range(
        max(successes, sample_size + total_successes - total_size),
        min(sample_size, total_successes) + 1,
    ):
        log_ways = _compute_log_binomial(total_successes, count) + _compute_log_binomial(
            total_size - total_successes, sample_size - count
        )
        term = math.exp(log_ways - log_total)
        p_value += term
        if term <= p_value * 1e-9 and count * total_size > sample_size * total_successes:
            break
    return min(1.0, p_value)


def compute_two_sided_p_value(
    first_successes: int, first_size: int, second_successes: int, second_size: int
) -> float:
    """Return twice the smaller one-sided p-value of Fisher's exact test for two samples."""
    is_first_higher = first_successes * second_size > second_successes * first_size
    higher = (first_successes, first_size) if is_first_higher else (second_successes, second_size)
    totals = first_successes + second_successes, first_size + second_size
    return min(1.0, 2 * compute_fisher_p_value(*higher, *totals))


def _compute_log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
