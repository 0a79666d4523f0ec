"""The clock of the peers' benchmarks, by the rule in measure.h."""

import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]


def sample_us(run: Work, wait: Work, calls: int) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    wait()
    return (time.perf_counter() - start) * 1e6 / calls


def median_us(run: Work, wait: Work) -> float:
    sample_us(run, wait, 1)
    total = latest = 0.0
    while total < 20_000:
        latest = sample_us(run, wait, 1)
        total += latest
    calls = 1 + int(2000 / latest)
    times: list[float] = []
    while len(times) < 3 or (len(times) < 11 and sum(times) < 1e6):
        times.append(sample_us(run, wait, calls))
    return statistics.median(times)
