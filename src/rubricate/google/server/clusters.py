""":generateLossClusters. Failures are grouped as in the report, with no judge call."""

from collections import defaultdict
from collections.abc import Iterator

from rubricate.analysis.scales import catalog_metric
from rubricate.core.question import Json
from rubricate.core.rubric import RubricVerdict
from rubricate.core.score import Score
from rubricate.core.text import shorten
from rubricate.core.value import digest
from rubricate.data.rubric_files.criteria import read_rubric
from rubricate.data.traces.shapes import JsonObject, record_at, records_at, text_at, wrong
from rubricate.google.losses import find_clusters
from rubricate.google.server.errors import reading, refuse_others


def generate_loss_clusters(body: JsonObject) -> Json:
    with reading():
        refuse_others(body, "The request", "inline_results", "configs", "location")
        rows = records_at(record_at(body, "inline_results"), "evaluation_results")
        if not rows or not (configs := records_at(body, "configs")):
            raise ValueError("The request needs `inline_results.evaluation_results` and `configs`")
        scores: defaultdict[tuple[str, str], dict[str, Score]] = defaultdict(dict)
        for score in _scores(rows):
            scores[score.metric, score.candidate][score.id] = score
        results = [_result(config, scores, rows) for config in configs]
    return {"name": f"operations/{digest(results)}", "done": True, "response": {"results": results}}


def _scores(rows: list[JsonObject]) -> Iterator[Score]:
    for index, row in enumerate(rows):
        for result in records_at(row, "candidate_results"):
            value = result.get("score")
            if not (value is None or isinstance(value, int | float)):
                raise wrong("`score`", "a number", value)
            yield Score(
                id=str(index),
                candidate=text_at(result, "candidate") or "",
                metric=text_at(result, "metric") or text_at(row, "metric") or "",
                score=value,
                status="failed" if value is None else "scored",
                explanation=text_at(result, "explanation"),
                rubric_verdicts=tuple(map(_verdict, records_at(result, "rubric_verdicts"))),
            )


def _verdict(verdict: JsonObject) -> RubricVerdict:
    rubric = read_rubric(record_at(verdict, "evaluated_rubric"))
    return RubricVerdict(rubric, verdict.get("verdict") is True, text_at(verdict, "reasoning") or "")


def _result(config: JsonObject, scores: dict[tuple[str, str], dict[str, Score]], rows: list[JsonObject]) -> Json:
    refuse_others(config, "A config", "metric", "candidate", "max_top_cluster_count", "predefined_taxonomy")
    metric, candidate = text_at(config, "metric") or "", text_at(config, "candidate") or ""
    if not (chosen := scores.get((metric, candidate))):
        found = ", ".join(f"{name} of {owner}" for name, owner in list(scores)[:20]) or "none"
        raise ValueError(f"There are no results for {shorten(metric)!r} of {shorten(candidate)!r}. There are: {found}")
    if not any(score.rubric_verdicts or catalog_metric(score) for score in chosen.values()):
        raise ValueError(f"{shorten(metric)!r} has no rubric verdicts or known scale, so no row can be called a loss")
    most = int(text_at(config, "max_top_cluster_count") or 0)
    clusters = find_clusters(chosen, most, lambda score: rows[int(score.id)])
    for example in (example for cluster in clusters for example in cluster.examples or ()):
        example.evaluation_item = None  # on the wire an example has either an item's name or its result
    return {"config": config, "clusters": [one.model_dump(exclude_none=True, by_alias=True) for one in clusters]}
