"""Code run in a new interpreter, for settings that libraries read once."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent


def run(code, **variables):
    """Return what some code prints with these environment variables set; fail if it does."""
    result = subprocess.run(
        [sys.executable, "-c", dedent(code)],
        env=os.environ | variables,
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout
