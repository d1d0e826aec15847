"""A run's summary with the methods of Google's SDK."""

from rubricate.analysis.summary import Summary
from rubricate.google.types.results import DumpsFields


class AggregatedMetricResult(DumpsFields, Summary, frozen=True, kw_only=True):
    pass
