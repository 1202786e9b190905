"""False alarms and stopping times of the online tests.

python -m tests.studies.online [--trials N] [sequential] [stopping] [monitoring] [streaming]
"""

import argparse

import numpy as np

from sk2st import MMDTest, SequentialTest, StreamingMMDTest
from sk2st.calibration._pvalue import clopper_pearson
from tests.rates import rejections
from tests.streams import LONG_STREAMS, SHORT_STREAMS, six_looks, small, stopping_time


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def rate(pvalue, trials):
    count = rejections(pvalue, trials)
    low, high = clopper_pearson(count, trials)
    return f"{count / trials:.1%} ({low:.1%} to {high:.1%}) of {trials}"


def fed(make, feed):
    return lambda rng, seed: feed(make(seed), rng).pvalue_


def long_pairs(test, rng):
    for _ in range(20):
        test.partial_fit(*rng.normal(size=(2, 50, 3)))
    return test


def long_monitoring(test, rng):
    reference = rng.normal(size=(200, 3))
    for _ in range(30):
        test.partial_fit(reference, rng.normal(size=(100, 3)))
    return test


def sequential(trials):
    """The share of null streams on which p ever reaches 0.05."""
    for feed in [*SHORT_STREAMS, long_pairs, long_monitoring]:
        count = trials if feed in SHORT_STREAMS else trials // 4
        show(feed.__name__, rate(fed(lambda seed: SequentialTest(random_state=seed), feed), count))


def stopping(trials):
    """Quartiles of the rows needed, with both of two columns shifted."""
    for shift in (2, 1, 0.5, 0.25, 0.15):
        times = [stopping_time(shift, seed) for seed in range(trials // 25)]
        show(shift, *np.quantile(times, [0.25, 0.5, 0.75], method="lower"))


def monitoring(trials):
    """Quartiles of the alarm's day: 2000 reference rows, 200 a day, one of 3 columns shifted."""

    def alarm(shift, first_day, seed):
        rng, test = np.random.default_rng([3, seed]), SequentialTest(random_state=seed)
        test.partial_fit(rng.normal(size=(2000, 3)))
        for day in range(1, 41):
            batch = rng.normal([shift * (day >= first_day), 0, 0], size=(200, 3))
            if test.partial_fit(Y=batch).stopping_batch_:
                return day
        return np.inf

    for first_day in (1, 20):
        for shift in (1, 0.5, 0.25):
            days = [alarm(shift, first_day, seed) for seed in range(trials // 50)]
            show(first_day, shift, *np.quantile(days, [0.25, 0.5, 0.75], method="lower"))


def streaming(trials):
    """False alarms at one look and over six, and power beside permuting single rows."""

    def make(seed):
        return small(seed, bandwidth=[0.3, 2])

    def shifted(cls):
        def pvalue(rng, seed):
            X, Y = rng.normal(size=(2, 6000, 3))
            test = cls(bandwidth=2.0, n_components=32, n_resamples=99, random_state=seed)
            return test.fit(X, Y + 0.03).pvalue_

        return pvalue

    for feed in LONG_STREAMS:
        show(feed.__name__, rate(fed(make, feed), trials // 2))
    show("any of six looks", rate(six_looks, trials // 2))
    for cls in (StreamingMMDTest, MMDTest):
        show(f"power of {cls.__name__}", rate(shifted(cls), trials // 4))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sequential, stopping, monitoring, streaming)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--trials", type=int, default=1000)
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(f"\n{name}: {parts[name].__doc__}")
        parts[name](arguments.trials)
