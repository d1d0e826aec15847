"""Finding a metric by name."""

from msgspec.structs import replace

from rubricate.core.errors import UsageError
from rubricate.core.text import did_you_mean
from rubricate.metrics.computed import COMPUTED, SingleToolUse
from rubricate.metrics.managed import MANAGED, RETRIEVAL
from rubricate.metrics.metric import Metric
from rubricate.metrics.templates import TEMPLATES

METRICS: list[Metric] = [*MANAGED, *RETRIEVAL, *TEMPLATES, *COMPUTED]
LATEST = {metric.name: metric for metric in METRICS}

_BY_NAME = {metric.full_name: metric for metric in METRICS} | LATEST
# Google's current SDK sends versions that are one past the documented ones. They mean our latest.
_BY_NAME |= {f"{m.name}_v{int((m.version or '')[1:]) + 1}": m for m in MANAGED if m is LATEST[m.name]}
_BY_NAME["multi_turn_trajectory_quality_v3"] = LATEST["multi_turn_trajectory_quality"]
_BY_NAME["groundedness"] = _BY_NAME["grounding_v1"]
_BY_NAME |= {f"{metric.name}_v1": metric for metric in TEMPLATES}


def find_metric(name: str) -> Metric:
    """`grounding` is the latest version, and `grounding_v1` pins one."""
    key = name.strip().lower()
    if key in _BY_NAME:
        return _BY_NAME[key]
    family, _, tool = (part.strip() for part in name.partition(":"))
    if tool and (metric := _BY_NAME.get(family.lower())) and isinstance(metric.procedure, SingleToolUse):
        return replace(metric, name=f"{metric.name}:{tool}", procedure=SingleToolUse(tool))
    base = key.rpartition("_v")[0]
    if versions := [metric.version for metric in METRICS if metric.name == base and metric.version]:
        raise UsageError(f"Unknown version in {name!r}: {base} has {', '.join(versions)}.")
    raise UsageError(f"Unknown metric {name!r}.{did_you_mean(key, LATEST)} `rubricate metrics` lists them.")
