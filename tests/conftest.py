import matplotlib
import pytest
from threadpoolctl import threadpool_limits

matplotlib.use("Agg")


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """The matrices here are small, and parallel test workers already fill the cores."""
    with threadpool_limits(1):
        yield
