import matplotlib
import pytest
import sklearn
from threadpoolctl import threadpool_limits

matplotlib.use("Agg")


def pytest_addoption(parser):
    parser.addoption(
        "--transform-output",
        choices=["default", "pandas", "polars"],
        default="default",
        help="run every test under sklearn.set_config(transform_output=...)",
    )


def pytest_configure(config):
    sklearn.set_config(transform_output=config.getoption("--transform-output"))


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """The matrices here are small, and parallel test workers already fill the cores."""
    with threadpool_limits(1):
        yield
