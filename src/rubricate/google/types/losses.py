"""Groups of failures, in the shapes of Google's loss analysis."""

from datetime import datetime

from rubricate.google.types.shape import Raw, Shape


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
    evaluation_result: dict[str, Raw] | None = None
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
