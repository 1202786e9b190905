"""How much memory a batch may take, and how much a job may."""

from sklearn import get_config

#: The most bytes that one array may take. Past it a job is refused before it starts.
MAX_BYTES = 2**32


def batch_length(bytes_each: float, most: int | None = None) -> int:
    """Return how many items to work on at once, from scikit-learn's ``working_memory``.

    One array gets an eighth of it, since a batch has several, and each worker has a batch.
    """
    fitting = max(1, int(get_config()["working_memory"] * 2**17 // max(bytes_each, 1)))
    return fitting if most is None else min(fitting, most)


def check_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse ``what``, such as "The neighbour lists", if it would take too much memory."""
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"{what} would take {n_bytes / 2**30:.1f} GB, and the limit is "
            f"{MAX_BYTES // 2**30} GB. {advice}"
        )
