"""Ties fall alike whichever sorting and BLAS kernels the CPU selects."""

import numpy as np

from tests.processes import run

SEARCHES = """
import hashlib
import numpy as np
from sk2st.geometry._cells import neighbourhoods
from sk2st.geometry._neighbors import nearest_neighbors

rows = np.random.default_rng(0).integers(4, size=(3300, 4))
balls = neighbourhoods(np.float32(rows), [8, 64]).balls
for found in (*balls, nearest_neighbors(np.float64(rows), 20)[0]):
    print(hashlib.sha256(found.tobytes()).hexdigest())
"""


def test_neighbours_of_tied_rows_do_not_depend_on_the_cpu():
    optional = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    plain = run(SEARCHES, NPY_DISABLE_CPU_FEATURES=" ".join(optional), OPENBLAS_CORETYPE="Nehalem")
    assert plain == run(SEARCHES)
