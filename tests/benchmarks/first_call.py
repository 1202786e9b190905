"""Wall time of the import and of the quickstart, in new processes.

python -m tests.benchmarks.first_call
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

QUICKSTART = Path(__file__).parents[2] / "examples" / "quickstart.py"


def wall(*arguments, folder):
    """Run Python with a cache of compiled loops that starts empty."""
    start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": folder}
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for code in "import sklearn", "import sk2st", "from sk2st import MMDTest":
            print(f"{code}: {min(wall('-c', code, folder=folder) for _ in range(3)):.2f} s")
        for run in "first", "second":
            print(f"quickstart, {run} run: {wall(QUICKSTART, folder=folder):.1f} s")
