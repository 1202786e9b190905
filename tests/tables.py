"""The tables that the studies print, in Markdown."""


def table(heading, names, rows):
    """Print each (title, cells) of ``rows`` as soon as it is computed."""
    print(f"\n| {heading} | {' | '.join(names)} |\n|{' --- |' * (len(names) + 1)}")
    for title, cells in rows:
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
