"""Twenty problems kept out of tuning, each about 5σ for the statistic that its docstring names."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits


def _orders(rng, n):
    country = rng.choice(["US", "GB", "DE", "FR", "JP"], n, p=[0.45, 0.2, 0.15, 0.1, 0.1])
    return pd.DataFrame(
        {
            "country": country,
            "platform": rng.choice(["web", "ios", "android"], n, p=[0.5, 0.3, 0.2]),
            "store": rng.choice([f"S{i:02d}" for i in range(20)], n),
            "price": rng.lognormal(3.4 + 0.3 * (country == "US"), 0.45).round(2),
            "items": 1 + rng.poisson(1.2, n),
            "returning": rng.random(n) < 0.6,
            "session_s": np.where(rng.random(n) < 0.05, np.nan, rng.gamma(2, 150, n).round()),
        }
    )


def _loans(rng, n):
    age = rng.integers(21, 70, n)
    income = rng.lognormal(10.3 + 0.01 * age, 0.5).round()
    return pd.DataFrame(
        {
            "age": age,
            "income": income,
            "amount": (income * rng.beta(2, 6, n)).round(-2),
            "debt_ratio": rng.beta(2, 5, n).round(5),
            "term": rng.choice([12, 36, 60], n, p=[0.1, 0.6, 0.3]),
            "purpose": rng.choice(["car", "home", "card", "other"], n),
            "owner": rng.random(n) < age / 90,
            "months_since_late": np.where(rng.random(n) < 0.55, np.nan, rng.integers(1, 80, n)),
        }
    )


def _parcels(rng, n):
    size = rng.normal(size=n)
    sent = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 90, n), unit="D")
    return pd.DataFrame(
        {
            "carrier": rng.choice(["post", "express", "freight"], n, p=[0.6, 0.3, 0.1]),
            "weight_kg": np.exp(0.5 + 0.7 * size).round(2),
            "cost": np.exp(2 + 0.4 * (0.97 * size + 0.243 * rng.normal(size=n))).round(2),
            "zone": rng.integers(1, 9, n),
            "sent": sent,
            "delivered": sent + pd.to_timedelta(1 + rng.poisson(4, n), unit="D"),
            "insured": rng.random(n) < 0.15,
        }
    )


def _readings(rng, n):
    hour = rng.normal(13, 3.5, n) % 24
    return pd.DataFrame(
        {
            "site": rng.choice(list("ABCDE"), n, p=[0.3, 0.247, 0.2, 0.153, 0.1]),
            "firmware": rng.choice(["2.1", "2.2", "3.0"], n, p=[0.2, 0.5, 0.3]),
            "hour": hour.astype(int),
            "temperature": rng.normal(19, 4, n).round(1),
            "humidity": (100 * rng.beta(5, 4, n)).round(1),
            "battery": np.where(rng.random(n) < 0.02, np.nan, rng.uniform(3, 4.2, n).round(2)),
            "alarm": rng.random(n) < 0.03,
        }
    )


def tax_added_in_one_country(rng):
    """Mean log price in France."""
    X, Y = _orders(rng, 3000), _orders(rng, 3000)
    Y["price"] = Y["price"].mask(Y["country"] == "FR", (1.2 * Y["price"]).round(2))
    return X, Y


def field_lost_on_one_platform(rng):
    """Share of missing session lengths on Android."""
    X, Y = _orders(rng, 3000), _orders(rng, 3000)
    Y.loc[(Y["platform"] == "android") & (rng.random(3000) < 0.088), "session_s"] = np.nan
    return X, Y


def clock_change_at_one_site(rng):
    """Mean hour at site D."""
    X, Y = _readings(rng, 4000), _readings(rng, 4000)
    Y["hour"] = Y["hour"].mask(Y["site"] == "D", (Y["hour"] + 1) % 24)
    return X, Y


def median_filled_in(rng):
    """Count of debt ratios equal to the fill value."""
    X, Y = _loans(rng, 2500), _loans(rng, 2500)
    Y.loc[rng.random(2500) < 0.01, "debt_ratio"] = 0.26445
    return X, Y


def join_on_stale_key(rng):
    """Count of log costs more than four residual deviations from the line in log weight."""
    X, Y = _parcels(rng, 2000), _parcels(rng, 2000)
    Y["cost"] = Y["cost"].mask(rng.random(2000) < 0.026, _parcels(rng, 2000)["cost"])
    return X, Y


def income_capped(rng):
    """Count of incomes above the cap."""
    X, Y = _loans(rng, 3000), _loans(rng, 3000)
    Y["income"] = Y["income"].clip(upper=162_000)
    return X, Y


def decimals_lost_by_old_firmware(rng):
    """Share of whole temperatures under firmware 2.1."""
    X, Y = _readings(rng, 2000), _readings(rng, 2000)
    hit = (Y["firmware"] == "2.1") & (rng.random(2000) < 0.147)
    Y["temperature"] = Y["temperature"].mask(hit, Y["temperature"].round())
    return X, Y


def store_codes_swapped(rng):
    """Gap in mean log price between the two stores, given the country."""
    X, Y = _orders(rng, 4000), _orders(rng, 4000)
    for table in X, Y:
        level = 0.032 * (table["store"].str[1:].astype(int) - 10)
        table["price"] = (table["price"] * np.exp(level)).round(2)
    Y["store"] = Y["store"].replace({"S07": "S12", "S12": "S07"})
    return X, Y


def delivery_stamped_a_day_late(rng):
    """Mean days from sending to delivery."""
    X, Y = _parcels(rng, 3000), _parcels(rng, 3000)
    Y["delivered"] += pd.to_timedelta((rng.random(3000) < 0.26).astype(int), unit="D")
    return X, Y


def filter_drops_new_mobile_users(rng):
    """Share of rows that are new American customers on iOS."""
    X, Y = _orders(rng, 3500), _orders(rng, 4000)
    cell = (Y["platform"] == "ios") & (Y["country"] == "US") & ~Y["returning"]
    return X, Y[~(cell & (rng.random(4000) < 0.46))].head(3500).reset_index(drop=True)


def embedding_drift(rng):
    """Mean along the twentieth principal axis of unit vectors in 128 dimensions."""
    basis = np.linalg.qr(rng.normal(size=(128, 128)))[0]
    Z = rng.normal(size=(800, 128))
    Z[400:, 19] += 0.354
    Z = (Z / np.sqrt(np.arange(1, 129))) @ basis
    Z /= np.linalg.norm(Z, axis=1, keepdims=True)
    return Z[:400], Z[400:]


def narrow_resonance(rng):
    """Count within two widths of the peak on a falling mass spectrum."""
    X, Y = 100 + rng.exponential(40, (2, 800, 1))
    signal = rng.random(800) < 0.054
    Y[signal] = rng.normal(200, 2, (signal.sum(), 1))
    return X, Y


def _cells(rng, n, profiles, shares):
    kind = rng.choice(len(shares), n, p=shares)
    return kind, profiles[kind], 0.45 * rng.normal(size=(n, profiles.shape[1]))


def rare_double_positive_cells(rng):
    """Count of cells of the first type that also carry a marker of the second."""
    profiles = 3.0 * rng.integers(0, 2, (5, 12))
    profiles[0, 0], profiles[1, 0] = 0, 3
    kind, mean, noise = _cells(rng, 1400, profiles, [0.4, 0.25, 0.2, 0.1, 0.05])
    mean[(np.arange(1400) >= 700) & (kind == 0) & (rng.random(1400) < 0.09), 0] = 3
    return mean[:700] + noise[:700], mean[700:] + noise[700:]


def coexpression_in_one_cell_type(rng):
    """Correlation of two markers within the second cell type."""
    profiles = 2.5 * rng.integers(0, 2, (4, 16))
    kind, mean, noise = _cells(rng, 1600, profiles, [0.4, 0.3, 0.2, 0.1])
    hit = (np.arange(1600) >= 800) & (kind == 1)
    noise[hit, 5] = 0.427 * noise[hit, 4] + 0.904 * noise[hit, 5]
    return mean[:800] + noise[:800], mean[800:] + noise[800:]


def azimuthal_correlation(rng):
    """Mean cosine of twice the angle between two jets."""

    def events(a):
        gap = rng.uniform(-np.pi, np.pi, 3000)
        gap = gap[rng.uniform(0, 1 + a, 3000) < 1 + a * np.cos(2 * gap)][:600]
        phi = rng.uniform(0, 2 * np.pi, 600)
        pt, eta = 30 + rng.exponential(25, (600, 2)), rng.normal(0, 1.5, (600, 2))
        return np.column_stack([pt, eta, phi, (phi + gap) % (2 * np.pi)])

    return events(0), events(0.408)


def more_fives(rng):
    """Share of fives among handwritten digits."""
    images, digit = load_digits(return_X_y=True)
    fives, rest = rng.permutation(images[digit == 5]), rng.permutation(images[digit != 5])
    j, k = rng.binomial(300, [0.1, 0.255])
    X = np.vstack([fives[:j], rest[: 300 - j]])
    Y = np.vstack([fives[j : j + k], rest[300 : 600 - k]])
    return rng.permutation(X), rng.permutation(Y)


def area_miscalibrated(rng):
    """Mean residual of log area on log radius in tumour measurements."""
    Z = rng.permutation(load_breast_cancer().data)
    radius, area = np.log(Z[:, 0]), np.log(Z[:, 3])
    spread = np.std(area - np.polyval(np.polyfit(radius, area, 1), radius))
    X, Y = Z[:280], Z[280:560]
    Y[:, 3] *= np.exp(5 * spread * np.sqrt(2 / 280))
    for sample in X, Y:
        sample[:, 3] = sample[:, 3].round(1)
    return X, Y


def pathway_upregulated(rng):
    """Fisher's discriminant for ten of 200 genes that share five latent factors."""
    loadings = 0.5 * rng.normal(size=(5, 200))
    shift = np.zeros(200)
    shift[rng.choice(200, 10, replace=False)] = 1
    distance = np.sqrt(shift @ np.linalg.solve(loadings.T @ loadings + np.eye(200), shift))
    Z = rng.normal(size=(300, 5)) @ loadings + rng.normal(size=(300, 200)) + rng.normal(7, 2, 200)
    return Z[:150], Z[150:] + shift * 5 * np.sqrt(2 / 150) / distance


def smoother_waveforms(rng):
    """Lag-one autocorrelation within traces of 50 samples."""

    def traces(phi):
        Z = rng.normal(size=(200, 50))
        for t in range(1, 50):
            Z[:, t] = phi * Z[:, t - 1] + np.sqrt(1 - phi**2) * Z[:, t]
        return Z

    return traces(0.5), traces(0.56)


def calorimeter_resolution(rng):
    """Variance of the log ratio of calorimeter energy to track momentum."""

    def events(resolution):
        momentum = 20 + rng.gamma(2, 15, 500)
        energy = momentum * rng.lognormal(0, resolution, 500)
        eta, isolation = rng.uniform(-2.5, 2.5, 500), rng.exponential(0.1, 500)
        return np.column_stack([momentum, energy, eta, isolation, rng.poisson(25, 500)])

    return events(0.08), events(0.1)


PROBLEMS = [
    tax_added_in_one_country,
    field_lost_on_one_platform,
    clock_change_at_one_site,
    median_filled_in,
    join_on_stale_key,
    income_capped,
    decimals_lost_by_old_firmware,
    store_codes_swapped,
    delivery_stamped_a_day_late,
    filter_drops_new_mobile_users,
    embedding_drift,
    narrow_resonance,
    rare_double_positive_cells,
    coexpression_in_one_cell_type,
    azimuthal_correlation,
    more_fives,
    area_miscalibrated,
    pathway_upregulated,
    smoother_waveforms,
    calorimeter_resolution,
]
