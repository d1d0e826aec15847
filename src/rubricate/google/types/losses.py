"""Groups of failures, in the shapes of Google's loss analysis."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from rubricate.analysis.causes import Example, find_causes
from rubricate.core.score import Score
from rubricate.google.types.shape import Shape


class LossAnalysisConfig(Shape):
    metric: str | None = None
    candidate: str | None = None
    predefined_taxonomy: str | None = None
    max_top_cluster_count: int | None = None


class LossTaxonomyEntry(Shape):
    l1_category: str | None = None
    l2_category: str | None = None
    description: str | None = None


class FailedRubric(Shape):
    rubric_id: str | None = None
    classification_rationale: str | None = None


class LossExample(Shape):
    evaluation_item: str | None = None  # the row's id
    evaluation_result: dict[str, Any] | None = None
    failed_rubrics: list[FailedRubric] | None = None


class LossCluster(Shape):
    cluster_id: str | None = None
    taxonomy_entry: LossTaxonomyEntry | None = None
    item_count: int | None = None
    examples: list[LossExample] | None = None


class LossAnalysisResult(Shape):
    config: LossAnalysisConfig | None = None
    analysis_time: datetime | None = None
    clusters: list[LossCluster] | None = None

    def show(self) -> None:
        if self.config:
            print(f"{self.config.metric}, {self.config.candidate!r}:{'' if self.clusters else ' no failures'}")
        for cluster in self.clusters or ():
            print(f"{cluster.item_count:6}  {cluster.taxonomy_entry and cluster.taxonomy_entry.l2_category!r}")


class GenerateLossClustersResponse(Shape):
    analysis_time: datetime | None = None
    results: list[LossAnalysisResult] | None = None

    def show(self) -> None:
        for result in self.results or ():
            result.show()


def find_clusters(
    scores: Mapping[str, Score], most: int | None, shown: Callable[[Score], dict[str, Any]]
) -> list[LossCluster]:
    """For one metric and candidate, whose scores are given by id. `shown` gives an example's result."""

    def example(found: Example) -> LossExample:
        score = scores[found.id]
        failed = (one.evaluated_rubric for one in score.rubric_verdicts if one.verdict is False)
        rubric = next((one for one in failed if one.description.startswith(found.text.removesuffix("…"))), None)
        reason = FailedRubric(rubric_id=rubric.rubric_id if rubric else None, classification_rationale=found.evidence)
        return LossExample(evaluation_item=found.id, evaluation_result=shown(score), failed_rubrics=[reason])

    clusters = []
    for number, cause in enumerate(find_causes(scores.values())[: most if most and most > 0 else None], 1):
        count, rows = sum(cause.counts.values()), sum(cause.rows.values())
        description = f"{cause.name} ({count:,} in {rows:,} judged rows)"
        entry = LossTaxonomyEntry(l1_category=cause.metric, l2_category=cause.name, description=description)
        examples = list(map(example, cause.examples))
        clusters.append(
            LossCluster(cluster_id=f"cluster_{number}", item_count=count, taxonomy_entry=entry, examples=examples)
        )
    return clusters
