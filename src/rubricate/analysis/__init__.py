"""From scores to summaries, comparisons, gates, causes and calibration. Nothing here calls a judge."""

from rubricate.analysis.scales import pick_metric, scale_of

__all__ = ["pick_metric", "scale_of"]
