"""Seconds to print a report on some columns of a CSV file, beside evidently's drift report.

python -m tests.benchmarks.drift_report PYTHON FILE COLUMN ...

PYTHON is an interpreter that has evidently, which needs an older pandas than sk2st may have.
"""

import subprocess
import sys

TIMED = """
import sys, time, pandas
table = pandas.read_csv(sys.argv[1])[sys.argv[2:]]
for n in 5000, 80_000:
    for rows in table.sample(2 * n, random_state=0), pandas.concat([table[:n], table[-n:]]):
        times = []
        for _ in range(4):
            start = time.process_time()
            run(rows[:n], rows[n:])
            times.append(time.process_time() - start)
        print(min(times))
"""
OURS = """
import sk2st, threadpoolctl
sk2st.compare([1, 2], [3, 4])
threadpoolctl.threadpool_limits(1)
run = lambda X, Y: str(sk2st.compare(X, Y, random_state=0))
"""
PEER = """
from evidently import Report
from evidently.presets import DataDriftPreset
run = lambda X, Y: Report([DataDriftPreset()]).run(Y, X).dict()
"""

if __name__ == "__main__":
    python, *arguments = sys.argv[1:]
    ours, peer = (
        map(float, subprocess.check_output([own, "-c", code + TIMED, *arguments]).split())
        for own, code in [(sys.executable, OURS), (python, PEER)]
    )
    cases = [f"{n} a side, {how}" for n in ("5000", "80,000") for how in ("random", "in order")]
    for case, own, other in zip(cases, ours, peer, strict=True):
        print(
            f"{case}: sk2st {own:.2f} s, evidently {other:.2f} s, {own / other:.2f} times as long"
        )
