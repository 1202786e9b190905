"""Warm, single-threaded timing of sk2st beside a peer in one run."""

import subprocess
import sys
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


def peak_megabytes(code):
    """Return the peak resident memory of a new Python process that runs ``code`` (Linux only)."""
    tell = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    output = subprocess.run([sys.executable, "-c", code + tell], capture_output=True, check=True)
    return int(output.stdout.split()[-1]) / 1000
