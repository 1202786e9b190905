"""DriftMonitor beside alibi-detect's MMDDriftOnline: set-up, single rows a second, and delays.

python -m tests.benchmarks.monitor PYTHON_WITH_ALIBI_DETECT [PATH/change_panel.py]

The peer needs an environment of its own. With a panel, it also prints the peer's mean delays.
"""

import os
import subprocess
import sys

TIMED = """
import time, numpy as np
rng = np.random.default_rng(0)
reference, rows = rng.normal(size=(2000, 5)), rng.normal(size=(5, 3000, 5))
start = time.process_time()
detector = set_up(reference)
times = [time.process_time() - start]
for some in rows:
    start = time.process_time()
    for row in some:
        alarms(detector, row)
    times.append((time.process_time() - start) / len(some))
print(f"set-up {times[0]:.3g} s, {1 / min(times[1:]):.0f} rows a second")
"""
OURS = """
import numpy as np, sk2st
set_up = lambda X: sk2st.DriftMonitor(2000, random_state=0).fit(X)
alarms = lambda monitor, row: monitor.update(row[None]).alarm_
alarms(set_up(np.random.default_rng(1).normal(size=(200, 5))), np.zeros(5))
"""
PEER = """
from alibi_detect.cd import MMDDriftOnline
set_up = lambda X: MMDDriftOnline(
    X.astype("f4"), ert=2000, window_size=50, backend="pytorch", n_bootstraps=10_000, verbose=False
)
alarms = lambda detector, row: detector.predict(row.astype("f4"))["data"]["is_drift"]
"""
DELAYS = """
import runpy, sys
for change in runpy.run_path(sys.argv[1])["CHANGES"] if sys.argv[1:] else []:
    delays = []
    for _ in range(100):
        detector.reset_state()
        rows = enumerate(change(rng, 20_000), 1)
        delays.append(next(t for t, row in rows if alarms(detector, row)))
    print(f"  {change.__name__}: {np.mean(delays):.0f} +- {np.std(delays) / 10:.0f} rows")
"""

if __name__ == "__main__":
    python, *panel = sys.argv[1:]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name, command in {
        "sk2st": [sys.executable, "-c", OURS + TIMED],
        "alibi-detect": [python, "-c", PEER + TIMED + DELAYS, *panel],
    }.items():
        print(name, subprocess.check_output(command, env=one_thread, text=True), end="")
