"""Warm, single-threaded timing of sk2st beside a peer in one run."""

import time

from threadpoolctl import threadpool_limits


def seconds(work, repeats=3):
    """Return the least CPU time of ``work()`` on one thread, after one call to warm it."""
    with threadpool_limits(1):
        work()
        times = []
        for _ in range(repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def report(title, ours, peer, target):
    """Print two times, how many times faster ours is, and the ratio that is aimed at."""
    print(
        f"{title}: sk2st {ours:.3g} s, peer {peer:.3g} s, {peer / ours:.3g}x (target {target:g}x)"
    )
