"""How much each statistic of the default portfolio counts.

``python -m tests.studies.portfolio_weights`` fits them and writes this file.
"""

WEIGHTS = {
    "shift": {
        "one column": 0.0046,
        "many columns": 0.0043,
        "all axes": 0.018,
        "a leading axis": 0.0054,
        "all one way": 0.0046,
        "categories": 0.0053,
    },
    "spread": {
        "one column": 0.0063,
        "many columns": 0.006,
        "one axis": 0.011,
        "common scale": 0.0027,
    },
    "shape": {
        "skew and kurtosis": 0.0056,
        "wiggles": 0.0069,
    },
    "tails": {
        "distance": 0.0031,
        "spread of distance": 0.0039,
        "far out": 0.0047,
        "isolated": 0.0054,
        "clumped": 0.0058,
    },
    "dependence": {
        "one correlation": 0.0068,
        "many correlations": 0.0045,
        "the strong correlations": 0.0049,
        "all stronger or weaker": 0.0057,
        "third order": 0.0033,
        "one table": 0.0074,
        "many tables": 0.0034,
        "one pattern": 0.0035,
        "the pooled pattern": 0.004,
    },
    "structure": {
        "coarse": 0.0044,
        "one scale": 0.0067,
    },
    "clusters": {
        "one small ball": 0.004,
        "one medium ball": 0.0034,
        "one large ball": 0.0032,
        "many small balls": 0.0038,
        "many medium balls": 0.0035,
        "many large balls": 0.0031,
    },
    "mixture": {
        "sizes": 0.0039,
        "one spread": 0.0055,
        "centres": 0.0038,
        "correlations": 0.0045,
    },
    "rules": {
        "range": 0.0042,
        "category": 0.0056,
        "exact value": 0.0064,
        "relation": 0.021,
        "two conditions": 0.0057,
        "three conditions": 0.0062,
        "dense box": 0.0035,
    },
}
