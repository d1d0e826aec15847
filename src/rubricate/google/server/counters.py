"""What /metrics reports, in Prometheus's text format. No label holds anything that a client wrote."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from time import process_time

from rubricate.core.question import Json
from rubricate.core.value import to_json
from rubricate.judges.router import JudgeRouter

_BUCKETS = (0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Counters:
    def __init__(self) -> None:
        self._requests: Counter[tuple[str, int]] = Counter()
        self._results = Counter({0: 0})
        self._durations = [0] * (len(_BUCKETS) + 1)
        self._seconds = 0.0

    def count_request(self, method: str, status: int) -> None:
        self._requests[method, status] += 1

    def count_answer(self, answer: Json, seconds: float) -> None:
        self._durations[bisect_left(_BUCKETS, seconds)] += 1
        self._seconds += seconds
        for result in answer.get("metricResults", ()):
            self._results[result["error"]["code"] if "error" in result else 0] += 1

    def render(self, in_progress: int, routers: Sequence[JudgeRouter]) -> str:
        requests = ((f'{{method="{method}",code="{code}"}}', n) for (method, code), n in self._requests.items())
        results = ((f'{{code="{code}"}}', n) for code, n in self._results.items())
        buckets = zip((f'_bucket{{le="{le}"}}' for le in (*_BUCKETS, "+Inf")), accumulate(self._durations), strict=True)
        durations = [*buckets, ("_sum", self._seconds), ("_count", sum(self._durations))]
        judges = {f"{{judge={to_json(router.fingerprint).decode()}}}": router for router in routers}
        lines = [
            *_family("rubricate_requests_total", "counter", requests),
            *_family("rubricate_metric_results_total", "counter", results),
            *_family("rubricate_request_seconds", "histogram", durations),
            *_family("rubricate_requests_in_progress", "gauge", [("", in_progress)]),
            *_family("rubricate_judge_stopped", "gauge", ((j, int(bool(p.stopped))) for j, p in judges.items())),
            *_family("process_cpu_seconds_total", "counter", [("", process_time())]),
        ]
        for field in ("calls", "cached", "input_tokens", "output_tokens", "cost"):
            spent = ((judge, getattr(router.usage, field)) for judge, router in judges.items())
            lines += _family(f"rubricate_judge_{field}_total", "counter", spent)
        return "\n".join(lines) + "\n"


def _family(name: str, kind: str, samples: Iterable[tuple[str, float | None]]) -> Iterator[str]:
    yield f"# TYPE {name} {kind}"
    yield from (f"{name}{labels} {value}" for labels, value in samples if value is not None)
