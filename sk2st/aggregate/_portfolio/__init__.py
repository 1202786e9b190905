"""The default members of `MultiTestAggregator`: a few lenses that suit any table."""
