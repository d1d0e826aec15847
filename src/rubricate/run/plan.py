"""What a run will ask of each case, and whether the case has what that takes."""

from collections.abc import Sequence

from rubricate.core.case import Case
from rubricate.core.errors import InputError, UsageError
from rubricate.core.question import QuestionKind
from rubricate.core.rubric import Rubric
from rubricate.core.score import unversioned
from rubricate.core.value import digest
from rubricate.data.cases import missing_column
from rubricate.data.rubric_files.book import RubricBook
from rubricate.metrics.checks import validate_check
from rubricate.metrics.managed import MANAGED
from rubricate.metrics.metric import Input, Metric

_RUBRIC_METRICS = {metric.name for metric in MANAGED if metric.procedure.uses_rubrics}


class Plan:
    def __init__(self, metrics: Sequence[Metric], book: RubricBook | None = None, *, grades: bool = True) -> None:
        """With `grades` false only rubrics are written, so a case needs no response."""
        if not metrics:
            raise UsageError("Name at least one metric. `rubricate metrics` lists them.")
        self.metrics: list[Metric] = []
        for metric in metrics:
            if metric in self.metrics:
                continue
            if any(metric.full_name == other.full_name for other in self.metrics):
                raise UsageError(
                    f"{metric.full_name} is given twice with different options; results have one key for it."
                )
            self.metrics.append(metric)
        if book and not any(metric.procedure.uses_rubrics for metric in metrics):
            raise UsageError("Rubrics were supplied, but none of the metrics grades against rubrics.")
        self.book = book
        self.scales = {metric.full_name: metric.scale for metric in self.metrics}
        self.kinds: dict[str, set[QuestionKind]] = {metric.full_name: set() for metric in self.metrics}
        self.prompts = {
            metric.full_name: digest(
                metric.procedure.fingerprint(), metric.evaluate_intermediate_nl_responses, "gemini-3.5-flash"
            )
            for metric in self.metrics
        }
        self._grades = grades

    def admit(self, case: Case) -> None:
        """Raises InputError if a metric lacks an input, and notes the kinds of question that the case will need."""
        if case.conversation.gaps or case.app_error:
            return  # it fails by itself, with the gap as the reason
        for metric in self.metrics:
            try:
                self._check(metric, case)
            except ValueError as error:
                where = "" if str(error).startswith(case.where) else f"{case.where}: "
                raise InputError(f"{where}{error} [needed by {metric.full_name}]") from None

    def supplied(self, metric: Metric, case: Case) -> tuple[Rubric, ...] | None:
        """The user's own rubrics for a case. A rubric file outranks the row's groups."""
        if not metric.procedure.uses_rubrics:
            return None
        if self.book and (rubrics := self.book.lookup(metric.full_name, case.id or "", case.prompt_key)):
            return rubrics
        return _chosen_group(metric, case)

    def _check(self, metric: Metric, case: Case) -> None:
        if not self._grades:
            if not any(turn.user or turn.media for turn in case.conversation.turns):
                raise ValueError(missing_column(case, "prompt"))
            self.kinds[metric.full_name].add("write_criteria")
            return
        for need in metric.needs:
            if problem := _lack(need, case):
                raise ValueError(problem)
        metric.procedure.check_input(metric, case)
        rubrics = self.supplied(metric, case)
        if rubrics is None and "rubrics" in metric.needs:
            if self.book:
                raise ValueError(
                    f"the row has no rubrics in {self.book.name}. {self.book.explain_miss([metric.full_name])}"
                )
            raise ValueError("the row has no rubrics. Pass --rubrics FILE, or add a `rubrics` column.")
        metric.procedure.check_rubrics(rubrics or ())
        for rubric in rubrics or ():
            if rubric.check:
                try:
                    validate_check(rubric.check)
                except ValueError as error:
                    raise ValueError(f"criterion {rubric.description!r}: {error}") from None
        self.kinds[metric.full_name] |= metric.procedure.kinds(rubrics)


def _lack(need: Input, case: Case) -> str | None:
    match need:
        case "prompt" if not (case.prompt or "").strip() and not case.turn.media:
            return missing_column(case, "prompt") if case.prompt is None else "the prompt is empty."
        case "response" | "image" | "video" if case.awaits_response:
            return missing_column(case, "response")
        case "context" if case.context is None:
            return missing_column(case, "context")
        case "reference" if not (case.reference or "").strip():
            return missing_column(case, "reference") if case.reference is None else "the reference is empty."
        case "trace" if not any(turn.user or turn.media for turn in case.conversation.turns):
            return "the row has no user message. Give a trace, such as a `messages` or `agent_data` column."
        case "trace" if case.awaits_response and not any(turn.steps for turn in case.conversation.turns):
            return missing_column(case, "response")
    return None


def _chosen_group(metric: Metric, case: Case) -> tuple[Rubric, ...] | None:
    groups = case.rubric_groups
    if not groups and not metric.rubric_group:
        return None
    names = ", ".join(map(repr, groups)) or "none"
    if metric.rubric_group:
        if not groups.get(metric.rubric_group):
            raise ValueError(
                f"the rubric group {metric.rubric_group!r} is missing or empty. The row's groups: {names}."
            )
        return groups[metric.rubric_group]
    for name in (metric.full_name, metric.name):
        if name in groups:
            return groups[name] or None
    # A group named after another metric was written for that one.
    free = [name for name in groups if unversioned(name) not in _RUBRIC_METRICS]
    if not metric.procedure.writes_rubrics:
        free = free or list(groups)
    if len(free) > 1:
        raise ValueError(f"the row has several rubric groups ({names}). Choose one with --rubric-group.")
    return groups[free[0]] or None if free else None
