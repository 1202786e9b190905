"""The check of a size parameter against the rows that there are."""


def check_size(value: float, name: str, most: float, n_rows: int) -> None:
    """Raise if a size that the user chose exceeds ``most``. Only defaults shrink to fit."""
    if value > most:
        raise ValueError(
            f"{name}={value} is too large for {n_rows:,} rows, which allow at most {most:g}. "
            "Lower it, or leave it at its default."
        )
