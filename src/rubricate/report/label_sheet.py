"""A random sample of a run, as a spreadsheet for people to label. It never shows what the judge said."""

from heapq import heappush, heappushpop
from itertools import count
from pathlib import Path
from typing import Any

from rubricate.analysis.labelled_run import label_meaning, pick_candidate
from rubricate.analysis.scales import pick_metric
from rubricate.core.case import Case
from rubricate.core.errors import InputError
from rubricate.core.score import Score
from rubricate.core.value import digest
from rubricate.data.labelled_response import has_changed_file, response_key
from rubricate.data.results_file import Results, scores_in
from rubricate.data.tables.writing import table_writer, write_table
from rubricate.metrics.prompting.rendering import Renderer
from rubricate.storage.outputs import Output, check_outputs

_MATERIAL = ("instruction", "context", "history", "prompt", "response", "reference", "media", "criteria")


def export_sample(
    results: Results, path: Path, size: int, *, seed: int = 0, metric: str | None = None, candidate: str | None = None
) -> list[Score]:
    """Writes and returns `size` rows for each metric and candidate. A larger sample extends a smaller one."""
    table_writer(path)
    check_outputs([Output(path, "an empty sheet", lambda _: False)], [results])  # any sheet may hold labels
    # Drawing by a hash of the id gives every metric and candidate the same rows, whatever the order of the file.
    samples: dict[tuple[str, str], list[tuple[str, int, Score]]] = {}
    arrival = count()
    for score in scores_in(results, details=True):
        sample = samples.setdefault((score.metric, score.candidate), [])
        (heappush if len(sample) < size else heappushpop)(sample, (digest(seed, score.row_name), next(arrival), score))
    if metric is not None:
        metric = pick_metric(metric, (name for name, _ in samples))
    if candidate is not None:
        pick_candidate(candidate, list(dict.fromkeys(name for _, name in samples)))
    drawn = [
        entry
        for (name, who), sample in samples.items()
        if metric in (None, name) and candidate in (None, who)
        for entry in sample
    ]
    scores = [score for _, _, score in sorted(drawn, key=lambda entry: (entry[0], -entry[1]), reverse=True)]
    if not scores:
        raise InputError("There are no results to sample.")
    if changed := next((score for score in scores if score.case and has_changed_file(score.case)), None):
        raise InputError(f"The file of row {changed.row_name!r} has changed since it was graded. Grade it again first.")
    rows = [_row(score) for score in scores]
    material = [name for name in _MATERIAL if any(row.get(name) for row in rows)]
    write_table(path, ["id", *material, "label", "note", "label_meaning", "metric", "candidate", "response_key"], rows)
    return scores


def _row(score: Score) -> dict[str, Any]:
    criteria = () if score.sentences else score.rubric_verdicts
    return {
        "id": score.row_name,
        "metric": score.metric,
        "candidate": score.candidate,
        "label_meaning": label_meaning(score),
        "criteria": "\n".join(verdict.evaluated_rubric.description for verdict in criteria),
        **(_material(score.case) if score.case else {}),
    }


def _material(case: Case) -> dict[str, str | None]:
    turns, renderer = case.conversation.turns, Renderer()
    trace = renderer.trace(turns)
    return {
        "instruction": case.conversation.system,
        "context": "\n\n".join(case.context or ()),
        "history": trace if len(turns) > 1 or any(step.calls for step in case.turn.steps) else None,
        "prompt": case.prompt,
        "response": case.response,
        "response_key": response_key(case),
        "reference": case.reference,
        "media": "\n".join(one.path or one.uri or f"{one.mime_type}, in the HTML report" for one in renderer.media),
    }
