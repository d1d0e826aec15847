"""Why rows fail: failed criteria grouped into a few named causes, with no judge call."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from rubricate.analysis.scales import ROUNDING, catalog_metric, is_safety, may_measure_retrieval, scale_of, value_of
from rubricate.core.score import Scale, Score
from rubricate.core.text import shorten

EXAMPLES = 3  # for each cause and candidate
OWN_CAUSES = 8  # repeated criteria named one by one, for each metric; the rest count under their type
CRITERIA_IN_MEMORY = 5_000
KINDS_NAMED = 50  # for each metric; a rubric's type is free text
EXAMPLE_LENGTH = 500

RETRIEVAL_MISSED = "Retrieval missed"
GENERATION_ERRED = "Generation erred"
OTHER = "Other criteria"
_LABELS = {
    "unsupported": "Unsupported sentence",
    "contradictory": "Contradicted sentence",
    "disputed": "Disputed sentence",
}


class Failure(msgspec.Struct, frozen=True):
    kind: str  # readable, such as "Tool arguments"
    text: str  # the criterion or the sentence
    evidence: str
    is_criterion: bool = False
    is_penalty: bool = False

    @property
    def label(self) -> str:
        return "Penalty" if self.is_penalty else "Not met" if self.is_criterion else self.kind

    @property
    def title(self) -> str:
        """The name of a criterion that is a cause of its own."""
        return f"{self.label}: {self.text}"


class Example(msgspec.Struct, frozen=True):
    id: str
    candidate: str
    text: str
    evidence: str


class Cause(msgspec.Struct, frozen=True, kw_only=True):
    """One reason why rows fail, with a count for each candidate."""

    metric: str
    name: str
    counts: dict[str, int]  # failures for each candidate, the baseline first; a row can have several
    rows: dict[str, int]  # each candidate's judged rows
    changes: dict[str, int]  # each later candidate's count minus the baseline's
    examples: tuple[Example, ...]

    @property
    def is_stage(self) -> bool:
        """Whether it says that retrieval missed or generation erred."""
        return self.name.startswith((RETRIEVAL_MISSED, GENERATION_ERRED))


def failures(score: Score, row: Sequence[Score] = ()) -> Iterator[Failure]:
    """What kept a row from the best score, where more is known than the score itself.

    Where the row's other scores measure its retrieval, the failures of a wrong answer say which stage is at fault.
    """
    found = _failures(score)
    row = [one for one in row if may_measure_retrieval(one.metric)] if len(row) > 1 else ()
    metric = catalog_metric(score) if row and not score.no_response and is_short(score) else None
    if not metric or "response" not in metric.needs or not (stage := _stage_at_fault(score.candidate, row)):
        return found
    if "reference" in metric.needs and (value := value_of(score, metric.scale)) is not None:
        # A right answer in other words falls short on a graded scale too, so only its worse half counts as wrong.
        return iter([stage]) if metric.scale.merit(value) < 0.5 else found
    if "context" in metric.needs and score.sentences:
        return (replace(one, kind=_staged(one.kind, stage.kind)) for one in found)
    return found


def _staged(kind: str, stage: str) -> str:
    """No retrieval excuses a sentence that contradicts the context."""
    return f"{stage if kind == _LABELS['unsupported'] else GENERATION_ERRED}: {kind.lower()}"


def _stage_at_fault(candidate: str, row: Sequence[Score]) -> Failure | None:
    """Recall settles it. Relevance can show only that nothing of use was retrieved."""
    stage = None
    for score in row:
        metric = catalog_metric(score) if score.candidate == candidate else None
        if not metric or (value := value_of(score, metric.scale)) is None:
            continue
        if metric.is_recall:
            if not is_short(score):
                return Failure(GENERATION_ERRED, "", "The context holds what the reference says.")
            lacking = next((one.sentence for one in score.sentences if one.label in _LABELS and not one.doubtful), None)
            return Failure(
                RETRIEVAL_MISSED, "", f'The context lacks: "{lacking}"' if lacking else score.explanation or ""
            )
        if metric.is_relevance and value == metric.scale.worst:
            stage = Failure(RETRIEVAL_MISSED, "", "No relevant passage was retrieved.")
    return stage


def _failures(score: Score) -> Iterator[Failure]:
    if score.no_response:
        yield Failure("No response", "", "")
    elif score.sentences:
        for one in score.sentences:
            if one.label in _LABELS and not one.doubtful:
                excerpt = f' The source says: "{one.contradicting_excerpt}"' if one.contradicting_excerpt else ""
                yield Failure(_LABELS[one.label], one.sentence, one.rationale + excerpt)
    elif score.rubric_verdicts:
        for verdict in score.rubric_verdicts:
            if verdict.passed is False:
                rubric, evidence = verdict.evaluated_rubric, verdict.reasoning or verdict.measured or ""
                kind = (rubric.type or "").replace("_", " ").strip().lower()
                if is_safety(score):
                    yield Failure(f"Policy violated: {kind}", rubric.description, evidence)
                elif rubric.is_penalty:
                    yield Failure("Penalties", rubric.description, evidence, is_criterion=True, is_penalty=True)
                else:
                    yield Failure(kind.capitalize() or OTHER, rubric.description, evidence, is_criterion=True)
    elif score.explanation and is_short(score):
        yield Failure("Safety violation" if is_safety(score) else "Marked down", "", score.explanation)


def is_short(score: Score) -> bool:
    """Whether it was judged, and is not the best score."""
    scale = scale_of(score)
    value = value_of(score, scale)
    return scale.declared and value is not None and abs(value - scale.best) > ROUNDING


class _Group(msgspec.Struct):
    first_id: str = ""
    repeated: bool = False  # it failed on more than one row
    is_free_text: bool = False  # of a kind: a rubric's type named it
    counts: Counter[str] = msgspec.field(default_factory=Counter)
    examples: list[Example] = []

    def count(self, row_name: str, candidate: str, failure: Failure) -> None:
        self.repeated |= row_name != self.first_id
        self.counts[candidate] = times = self.counts.get(candidate, 0) + 1
        if times <= EXAMPLES:
            text, evidence = shorten(failure.text, EXAMPLE_LENGTH), shorten(failure.evidence, EXAMPLE_LENGTH)
            self.examples.append(Example(row_name, candidate, text, evidence))

    def absorb(self, other: "_Group") -> None:
        for example in other.examples:
            if sum(kept.candidate == example.candidate for kept in self.examples) < EXAMPLES:
                self.examples.append(example)
        self.counts.update(other.counts)


class Causes:
    """Takes scores one at a time, in bounded memory. The first candidate is the baseline."""

    def __init__(self, candidates: Iterable[str] = ()) -> None:
        self._candidates = dict.fromkeys(candidates)
        self._judged: defaultdict[str, defaultdict[str, int]] = defaultdict(partial(defaultdict, int))
        self._kinds: defaultdict[str, dict[str, _Group]] = defaultdict(dict)
        self._criteria: dict[tuple[str, str], tuple[str, _Group]] = {}  # by metric and title, each with its kind

    def add(self, score: Score, value: float | None, scale: Scale, row: Sequence[Score] = ()) -> None:
        self._candidates[score.candidate] = None
        self._judged[score.metric][score.candidate] += value is not None
        if value is None or (
            value == scale.best and not (score.rubric_verdicts or score.sentences or score.no_response)
        ):
            return
        for failure in failures(score, row):
            kind, group = self._kind(score.metric, failure.kind, is_free_text=failure.is_criterion)
            if failure.is_criterion:
                key = (score.metric, failure.title)
                _, group = self._criteria.get(key) or self._criteria.setdefault(key, (kind, _Group(score.row_name)))
            group.count(score.row_name, score.candidate, failure)
        self._forget_rare_criteria()

    def merge(self, other: "Causes") -> None:
        self._candidates |= other._candidates
        for metric, judged in other._judged.items():
            for candidate, count in judged.items():
                self._judged[metric][candidate] += count
        for metric, kinds in other._kinds.items():
            for kind, group in kinds.items():
                self._kind(metric, kind, is_free_text=group.is_free_text)[1].absorb(group)
        for key, (kind, group) in other._criteria.items():
            if key in self._criteria:
                own = self._criteria[key][1]
                own.repeated |= group.repeated or group.first_id != own.first_id
                own.absorb(group)
            else:
                self._criteria[key] = self._kind(key[0], kind, is_free_text=True)[0], group
        self._forget_rare_criteria()

    def _kind(self, metric: str, kind: str, *, is_free_text: bool) -> tuple[str, _Group]:
        """The name that it counts under, and its group."""
        kinds = self._kinds[metric]
        if kind not in kinds:
            if is_free_text and len(kinds) >= KINDS_NAMED:
                kind = OTHER
            kinds.setdefault(kind, _Group(is_free_text=is_free_text))
        return kind, kinds[kind]

    def _forget_rare_criteria(self) -> None:
        if len(self._criteria) > CRITERIA_IN_MEMORY:
            for key in self._ranked()[CRITERIA_IN_MEMORY // 2 :]:
                kind, group = self._criteria.pop(key)
                self._kinds[key[0]][kind].absorb(group)

    def causes(self) -> list[Cause]:
        """By metric, the commonest first."""
        ranked, causes = self._ranked(), []
        for metric in self._judged:
            kinds = {
                kind: _Group(counts=g.counts.copy(), examples=g.examples[:]) for kind, g in self._kinds[metric].items()
            }
            own: list[tuple[str, _Group]] = []
            for key in ranked:
                if key[0] == metric:
                    kind, group = self._criteria[key]
                    if group.repeated and len(own) < OWN_CAUSES:
                        own.append((key[1], group))
                    else:
                        kinds[kind].absorb(group)
            groups = sorted([*own, *kinds.items()], key=lambda item: -item[1].counts.total())
            causes += [self._cause(metric, name, group) for name, group in groups if group.counts]
        return causes

    def _ranked(self) -> list[tuple[str, str]]:
        return sorted(self._criteria, key=lambda key: -self._criteria[key][1].counts.total())

    def _cause(self, metric: str, name: str, group: _Group) -> Cause:
        candidates = [one for one in self._candidates if one in self._judged[metric]]
        return Cause(
            metric=metric,
            name=name,
            counts={one: group.counts[one] for one in candidates},
            rows={one: self._judged[metric][one] for one in candidates},
            changes={one: group.counts[one] - group.counts[candidates[0]] for one in candidates[1:]},
            # The newest candidate's failures are the ones to fix.
            examples=tuple(sorted(group.examples, key=lambda example: -candidates.index(example.candidate))),
        )


def find_causes(scores: Iterable[Score]) -> list[Cause]:
    causes = Causes()
    for score in scores:
        scale = scale_of(score)
        causes.add(score, value_of(score, scale), scale)
    return causes.causes()
