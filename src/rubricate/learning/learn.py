"""The whole of `learn`: read results and labels, try each metric, and store what helps."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rubricate.analysis.labelled_run import LabelledRow, LabelledRun
from rubricate.analysis.scales import pick_metric
from rubricate.analysis.worth_labelling import RowToLabel, worth_labelling
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Usage
from rubricate.core.text import plural
from rubricate.core.value import Value
from rubricate.data.label_tables import NoLabelsError
from rubricate.data.labelled_response import has_changed_file
from rubricate.data.labels import Labels, is_labels_file
from rubricate.data.media_paths import MediaFolders
from rubricate.data.results_file import HasScores, Results, scores_in
from rubricate.data.standard_file import MetricStandard, Standard, read_standard, write_standard
from rubricate.judges.cost.estimate import Estimate
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.learning.edits import lasting_part
from rubricate.learning.examples import Example, examples_of, repeat_key, undisputed
from rubricate.learning.regrading import metric_of
from rubricate.learning.sources import labels_or_project, results_or_newest
from rubricate.learning.trial import Learned, Trial, too_few
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.run.history import PROJECT_FILE, kept_runs
from rubricate.run.standard import names_in
from rubricate.storage.outputs import Output, check_outputs, has_content

DEFAULT_STANDARD = Path("standard.yaml")
ROWS_TO_LABEL = 10


class LearnConfig(Value, frozen=True, kw_only=True):
    results: Results | None
    labels: Any
    out: Path
    judge: JudgeSettings
    only: tuple[str, ...] = ()  # the names of the metrics to learn; none means all that have labels
    metrics: tuple[Metric, ...] = ()  # custom ones, which results may not describe
    candidate: str | None = None
    pass_mark: float | None = None
    allow_media: tuple[str, ...] = ()


class Learning(msgspec.Struct, frozen=True, kw_only=True):
    """What `learn` returns."""

    standards: list[Learned]
    out: str | None  # the file, if it was written
    complete: bool  # false while a batch is waited for, or after a cap or a failure; the same call goes on
    usage: Usage
    estimate: Estimate | None  # only of a dry run
    notes: list[str]


async def learn(config: LearnConfig) -> Learning:
    """Raises UsageError for bad input or settings, before any call."""
    results, labels = results_or_newest(config.results), labels_or_project(config.labels)
    if not isinstance(results, str | os.PathLike | HasScores):
        results = list(results)  # it is read twice
    check_outputs([Output(config.out, "a standard", lambda place: bool(read_standard(place)))], [results, labels])
    stored = _stored(config.out)
    run = _labelled_run(results, labels, config)
    wanted = [pick_metric(name, run.scales) for name in config.only] or list(run.scales)
    rows = _labelled_rows(run, _earlier_runs(results, labels, run.file, config), wanted)
    found_here = run.labelled.values()
    if any(one.strays for one in found_here) and not any(one.rows or one.changed for one in found_here):
        raise InputError(f"{run.source}: no labelled row matches a result. {run.mismatch}")
    if run.judged.isdisjoint(wanted):
        raise InputError(f"No judge graded {' or '.join(wanted) or 'anything'} here, so there is nothing to learn.")
    intact = {name: list(filter(_is_intact, rows[name])) for name in wanted}
    agreed = {name: undisputed(intact[name]) for name in wanted}
    disputes = {name: len(intact[name]) - len(agreed[name]) for name in wanted}
    examples = {name: found for name in wanted if (found := examples_of(agreed[name]))}

    router = JudgeRouter(config.judge)
    _check_media([one for found in examples.values() for one in found], results, config.allow_media)
    names = {name: name for name in examples} | names_in(stored, run.scales)
    trials = [
        Trial(
            router,
            metric_of(found[0].score, run.settings, config.metrics),
            found,
            lasting_part(stored.metrics.get(names[name], MetricStandard()), name, found, run.file),
            _pass_mark(run, name, found, config.pass_mark),
        )
        for name, found in examples.items()
    ]
    async with router:
        outcomes = await together([trial.run() for trial in trials])
    if not examples:
        outcomes = [
            (Learned(metric=name, labelled=0, notes=(too_few(0, 0),)), None) for name in wanted if name in run.judged
        ]
    notes = [*run.notes, *_left_out(run, agreed, examples, disputes), *router.notes()]
    for name in wanted:
        if count := len(rows[name]) - len(intact[name]):
            notes.append(f"{name}: left out {plural(count, 'label')} on a file that has changed since it was graded.")
    standards = [replace(one, label_next=_label_next(results, run, one)) for one, _ in outcomes]
    complete = all(one.complete for one in standards)
    if router.estimate:  # its verdicts are placeholders
        standards = [Learned(metric=one.metric, labelled=one.labelled, notes=one.notes) for one in standards]
    written = complete and not router.estimate
    if written:
        _store(config.out, stored, {names[one.metric]: standard for one, standard in outcomes if standard})
    out = str(config.out) if written else None
    return Learning(
        standards=standards, out=out, complete=complete, usage=router.usage, estimate=router.estimate, notes=notes
    )


def _labelled_run(results: Results, labels: Any, config: LearnConfig) -> LabelledRun:
    """A table that is not filled in yet has too few labels, like any other."""
    only = config.only[0] if len(config.only) == 1 else None
    try:
        return LabelledRun(results, labels, only, config.candidate)
    except NoLabelsError as error:
        return LabelledRun(results, Labels(notes=[str(error)]), only, config.candidate)


def _labelled_rows(
    run: LabelledRun, earlier: Iterable[LabelledRun], metrics: Sequence[str]
) -> dict[str, list[LabelledRow]]:
    """By metric. A row that many runs repeat is held once."""
    rows: dict[str, dict[Hashable, LabelledRow]] = {name: {} for name in metrics}
    for one in chain([run], earlier):
        for (name, _), labelled in one.labelled.items():
            if name in rows and one.scales[name] == run.scales[name]:
                for row in labelled.rows.values():
                    rows[name].setdefault(repeat_key(row), row)
    return {name: list(found.values()) for name, found in rows.items()}


def _is_intact(row: LabelledRow) -> bool:
    """Whether the judge would be shown the picture or clip that was labelled."""
    return not (row.score.case and has_changed_file(row.score.case))


def _stored(path: Path) -> Standard:
    return read_standard(path) if has_content(path) else Standard()


def _store(path: Path, stored: Standard, learned: dict[str, MetricStandard]) -> None:
    if _stored(path) != stored:
        raise UsageError(f"{path} was edited while the judge worked, and is left as it is. Learn again.")
    metrics = stored.metrics | learned
    if metrics != stored.metrics or not has_content(path):
        write_standard(path, replace(stored, metrics=metrics))


def _earlier_runs(results: Results, source: Any, labels: Labels, config: LearnConfig) -> Iterator[LabelledRun]:
    """The project's other runs. Only its labels file tells which response a label is for, in whatever run."""
    for kept in kept_runs() if PROJECT_FILE.exists() and is_labels_file(source) else ():
        if kept.results != results:
            with suppress(UsageError):  # a killed run may be empty or cut short, and any may lack the candidate
                yield LabelledRun(kept.results, labels, candidate=config.candidate)


def _check_media(examples: Sequence[Example], results: Results, allowed: Sequence[str]) -> None:
    """Results may be someone else's file, so their media must lie beside them or in the working directory."""
    if not isinstance(results, str | os.PathLike):
        return
    folders = MediaFolders(Path.cwd(), [*allowed, *[str(Path(results).parent)] * Path(results).is_file()])
    for one in examples:
        try:
            for path in filter(None, (media.path for media in one.case.conversation.all_media())):
                folders.named(path)
        except ValueError as error:
            raise InputError(f"{results}, row {one.score.row_name!r}: {error}.") from None


def _pass_mark(run: LabelledRun, metric: str, examples: Sequence[Example], given: float | None) -> float:
    """It is never fitted, since that would show each row its own label."""
    if given is None:
        return run.default_pass_mark(metric, [one.row.value for one in examples if one.row.value is not None])
    run.check_pass_mark(metric, given)
    return given


def _left_out(
    run: LabelledRun, rows: dict[str, list[LabelledRow]], examples: dict[str, list[Example]], disputes: dict[str, int]
) -> Iterator[str]:
    for name, found in rows.items():
        own = [one for (metric, _), one in run.labelled.items() if metric == name]
        used = {one.score.row_name for one in examples.get(name, ())}
        counts = {
            "for a response that has since changed": sum(len(one.changed - used) for one in own),
            "with an id that no result has": sum(len(one.strays) for one in own),
            "on a criterion or sentence that has no verdict": sum(one.stray_parts for one in own),
            "that another label of the same answer contradicts": disputes[name],
            "that no judge graded, or that repeats an answer": len({row.score.row_name for row in found} - used),
        }
        yield from (f"{name}: left out {plural(count, 'label')} {why}." for why, count in counts.items() if count)


def _label_next(results: Results, run: LabelledRun, learned: Learned) -> tuple[RowToLabel, ...]:
    if learned.proved or not learned.complete:
        return ()
    labelled = {(who, row) for (name, who), one in run.labelled.items() if name == learned.metric for row in one.rows}
    scores = (score for score in scores_in(results) if score.metric == learned.metric)
    return tuple(worth_labelling(scores, lambda score: (score.candidate, score.row_name) in labelled, ROWS_TO_LABEL))
