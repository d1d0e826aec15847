"""What a run will ask of each case, and whether the case has what that takes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.errors import InputError, JudgeError, UsageError
from rubricate.core.question import QuestionKind
from rubricate.core.rubric import Rubric
from rubricate.core.score import unversioned
from rubricate.core.text import did_you_mean, option, plural, shorten
from rubricate.core.value import digest
from rubricate.data.cases import missing_column
from rubricate.data.standard_file import Standard
from rubricate.metrics.catalog import METRICS
from rubricate.metrics.checks import validate_check
from rubricate.metrics.metric import Input, Metric
from rubricate.run.standard import apply_standard, unused_notes

if TYPE_CHECKING:
    from rubricate.data.rubric_files.book import RubricBook, Unused

_SALT = "gemini-3.5-flash"  # part of the digests in stored results, so it must not change


class Plan:
    def __init__(
        self,
        metrics: Sequence[Metric],
        book: "RubricBook | None" = None,
        *,
        grades: bool = True,
        standard: Standard | None = None,
    ) -> None:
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
            metric.full_name: digest(metric.procedure.fingerprint(), metric.evaluate_intermediate_nl_responses, _SALT)
            for metric in self.metrics
        }
        self.standards = apply_standard(standard, self.scales) if standard else {}
        self._standard = standard
        self._grades = grades
        self._rubric_metrics = {one.name for one in (*METRICS, *metrics) if one.procedure.uses_rubrics}
        self._matched_by_number: list[Case] = []  # a later row may have just the id that the book spells
        self._given_shared: set[str | None] = set()  # ids of rows that a saved run has no rubrics for
        self._lost: set[str | None] = set()
        self._must_pass_in_data: set[str] = set()  # of rows that the book has nothing for

    def admit(self, case: Case) -> None:
        """Raises InputError if a metric lacks an input, and notes the kinds of question that the case will need."""
        if self.book and self.book.ids_for(case.id) != [case.id]:
            self._matched_by_number.append(case)
        self._check_all(case)

    def finish(self) -> list[str]:
        """Call it once every case is admitted. Raises InputError if must-pass criteria would go unused; gives notes."""
        while self._matched_by_number:
            self._check_all(self._matched_by_number.pop())
        notes = self._check_book(self.book) if self.book else []
        if self._standard:
            notes += unused_notes(self._standard, [name for name, kinds in self.kinds.items() if kinds])
        steered = [self.kinds[metric.full_name] for metric in self.metrics if metric.guidelines]
        if steered and not any("write_criteria" in kinds for kinds in steered):
            notes.append("The guidelines were not used: they steer written rubrics, and this run writes none.")
        return notes

    def _check_all(self, case: Case) -> None:
        for metric in self.metrics:
            try:
                if not (case.conversation.gaps or case.app_error):  # else it fails by itself, with that as the reason
                    self._check(metric, case)
                elif self.book and metric.procedure.uses_rubrics:  # its entry still has a row
                    self.book.lookup(metric.full_name, case.id or "", case.prompt_key)
            except ValueError as error:
                where = "" if str(error).startswith(case.where) else f"{case.where}: "
                raise InputError(f"{where}{error} [needed by {metric.full_name}]") from None

    def can_grade(self, metric: Metric, case: Case, rubrics: Sequence[Rubric] | None) -> bool:
        """Whether a case that was not admitted has the metric's inputs, and needs no judge that the others do not."""
        if case.conversation.gaps or case.app_error:
            return True
        try:
            self._check_inputs(metric, case)
            self._check_rubrics(metric, rubrics)
        except ValueError:
            return False
        return metric.procedure.kinds(rubrics) <= self.kinds[metric.full_name]

    def check_answer(self, metric: Metric, case: Case) -> None:
        """Raises JudgeError if a target's answer lacks an input that only it could bring."""
        if "context" in metric.needs and case.context is None:
            raise JudgeError(
                "bad_input",
                "The target returned no context, and the row has none. Return a dict with `response` and `context`.",
            )
        try:
            self._check_inputs(metric, case)
        except ValueError as error:
            raise JudgeError("bad_input", f"The target's answer cannot be graded: {error}") from None

    def supplied(self, metric: Metric, case: Case) -> tuple[Rubric, ...] | None:
        """The user's rubrics for a case. A rubric file replaces the row's own, except for those that must pass."""
        if not metric.procedure.uses_rubrics:
            return None
        prompt_key = case.prompt_key if self.book and self.book.names_rows else None
        if self.book and (rubrics := self.book.lookup(metric.full_name, case.id or "", prompt_key)):
            if case.rubric_groups and any(one.must_pass for group in case.rubric_groups.values() for one in group):
                return _extended(rubrics, [one for one in self._group(metric, case) or () if one.must_pass])
            return rubrics
        own = self._group(metric, case)
        if self.book:
            self._must_pass_in_data.update(rubric.description for rubric in own or () if rubric.must_pass)
        if not self.book or not (saved := self.book.saved_run(metric.full_name)):
            return own
        if not own and (saved.is_unclear() or (case.id in saved.lost and saved.has_must_pass)):
            cause = "failed there, and its criteria were not kept" if case.id in saved.lost else "is not among its rows"
            raise ValueError(
                f"{self.book.name} has must-pass criteria, and does not tell which are for this row, which {cause}. "
                f"Give {option('rubrics')} the rubric file that that run used, or one that lists the criteria."
            )
        if not own and case.id in saved.lost:
            self._lost.add(case.id)
        if shared := saved.shared():
            self._given_shared.add(case.id)
        return _extended(own or (), shared) or None

    def _group(self, metric: Metric, case: Case) -> tuple[Rubric, ...] | None:
        return _chosen_group(metric, case, self._rubric_metrics)

    def _check_book(self, book: "RubricBook") -> list[str]:
        for name in book.unasked_metrics:
            if unversioned(name) not in map(unversioned, self._rubric_metrics):
                raise InputError(
                    f"{book.name}: {name!r} is not a metric that grades against rubrics."
                    f"{did_you_mean(name, self._rubric_metrics)} With no `metric`, a rubric serves every metric."
                )
        if not book.matched and not self._given_shared:
            cause = book.explain_miss(self.scales)
            raise InputError(f"{book.name}: none of its rubrics is for these rows and metrics. {cause}")
        if ambiguous := book.ambiguous_ids():
            raise InputError(f"{book.name}: the id {ambiguous[0]!r} fits several rows. Spell it as the data does.")
        unused = list(book.unused_must_pass(self._must_pass_in_data))
        for one in unused:
            if one.metric_is_run and (one.row_is_there or not one.prompt_key):
                raise InputError(_explain_unused(book, one))
        notes = []
        if ids := book.unmatched_ids:
            notes.append(f"{book.name} has rubrics for {plural(len(ids), 'id')} that no row has, such as {ids[0]!r}.")
        if unused:
            notes.append(
                f"{book.name} has must-pass criteria for rows or metrics that are not in this run, "
                f"such as {shorten(unused[0].description)!r}."
            )
        if self._given_shared:
            notes.append(
                f"{book.name} has no rubrics for {plural(len(self._given_shared), 'row')}, "
                "so the criteria that all of its rows had were applied."
            )
        if self._lost:
            notes.append(
                f"{book.name} did not keep the rubrics of {plural(len(self._lost), 'failed row')}. "
                f"If they came from a rubric file, give that to {option('rubrics')} instead."
            )
        return notes

    def _check(self, metric: Metric, case: Case) -> None:
        if not self._grades:
            if not any(turn.user or turn.media for turn in case.conversation.turns):
                raise ValueError(missing_column(case, "prompt"))
            self.kinds[metric.full_name].add("write_criteria")
            return
        self._check_inputs(metric, case)
        rubrics = self.supplied(metric, case)
        self._check_rubrics(metric, rubrics)
        self.kinds[metric.full_name] |= metric.procedure.kinds(rubrics)

    def _check_inputs(self, metric: Metric, case: Case) -> None:
        for need in metric.needs:
            if problem := _lack(need, case):
                raise ValueError(problem)
        metric.procedure.check_input(metric, case)

    def _check_rubrics(self, metric: Metric, rubrics: Sequence[Rubric] | None) -> None:
        if rubrics is None and "rubrics" in metric.needs:
            if self.book:
                raise ValueError(
                    f"the row has no rubrics in {self.book.name}. {self.book.explain_miss([metric.full_name])}"
                )
            raise ValueError(f"the row has no rubrics. Pass {option('rubrics', 'FILE')}, or add a `rubrics` column.")
        metric.procedure.check_rubrics(rubrics or ())
        for rubric in rubrics or ():
            if rubric.check:
                try:
                    validate_check(rubric.check)
                except ValueError as error:
                    raise ValueError(f"criterion {rubric.description!r}: {error}") from None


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


def _extended(rubrics: tuple[Rubric, ...], more: Sequence[Rubric]) -> tuple[Rubric, ...]:
    """Each criterion once. One that is in both must pass if either says so."""
    must_pass = {rubric.description for rubric in more if rubric.must_pass}
    known = {rubric.description for rubric in rubrics}
    kept = (replace(rubric, must_pass=True) if rubric.description in must_pass else rubric for rubric in rubrics)
    return (*kept, *(rubric for rubric in more if rubric.description not in known))


def _explain_unused(book: "RubricBook", unused: "Unused") -> str:
    start = f"{book.name}: the must-pass criterion {shorten(unused.description)!r} is for the id {unused.id!r}"
    if not unused.prompt_key:
        return f"{start}, which no row has. Correct the id, clear it to mean every row, or delete the criterion."
    return (
        f"{start}, and no row has both that id and the prompt that it had. "
        "Give it in a rubric file with the row's `id` and no `prompt_key`, or delete it."
    )


def _chosen_group(metric: Metric, case: Case, rubric_metrics: set[str]) -> tuple[Rubric, ...] | None:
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
    free = [name for name in groups if rubric_metrics.isdisjoint((name, unversioned(name)))]
    if not metric.procedure.writes_rubrics:
        free = free or list(groups)
    if len(free) > 1:
        raise ValueError(f"the row has several rubric groups ({names}). Choose one with {option('rubric_group')}.")
    return groups[free[0]] or None if free else None
