"""Whether two scores were measured the same way."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace

from rubricate.analysis.scales import catalog_metric
from rubricate.core.case import request_of
from rubricate.core.score import Fingerprint, Score
from rubricate.core.text import option
from rubricate.core.value import digest


class YardstickKey:
    """One key for how a whole run measured one metric. It takes a row at a time, in any order and in flat memory."""

    def __init__(self) -> None:
        self._shared: set[str] = set()  # the scale, judges, models and prompts
        self._by_row: set[str] = set()  # rubrics and references; two of them show that they vary
        self._sum = 0

    def add(self, scores: Sequence[Score]) -> None:
        """One row's scores. Its candidates and tries share its rubrics and reference, so one speaks for all."""
        if scores[0].scale:  # another program's results may tell nothing else
            self._shared.add(digest("scale", scores[0].scale))
        found = [score.fingerprint for score in scores if score.fingerprint and score.status != "failed"]
        if not found or (scores[0].attempt or 1) > 1:
            return
        for one in found:
            parts = asdict(replace(one, rubrics=None, reference=None, precedents=None, learned_from=False))
            self._shared.update(digest(name, part) for name, part in parts.items() if part)
        own = digest(max((one.rubrics or "", one.reference or "") for one in found))
        self._sum += int(own, 16)
        if len(self._by_row) < 2:
            self._by_row.add(own)

    def merge(self, other: "YardstickKey") -> None:
        self._shared |= other._shared
        self._by_row = set(sorted(self._by_row | other._by_row)[:2])
        self._sum += other._sum

    @property
    def key(self) -> str:
        return digest(sorted(self._shared), str(self._sum) if len(self._by_row) > 1 else list(self._by_row))


def yardstick_of(score: Score) -> Fingerprint:
    """Its fingerprint. Format 1 stored no digest of the reference, so there it is taken from the saved case."""
    fingerprint = score.fingerprint or Fingerprint()
    if score.format == 1 and score.case:
        metric = catalog_metric(score)
        if metric and metric.procedure.reads_reference(metric):
            return replace(fingerprint, reference=score.case.reference_key)
    return fingerprint


def mismatch(before: Score, after: Score) -> str | None:
    """Why two scores of one row cannot be compared. What either file does not tell is taken to agree."""
    old, new = yardstick_of(before), yardstick_of(after)
    if old == new:
        return None
    again = f"To grade the baseline's answers again, pass it to a run as {option('baseline')}."
    if before.case and before.case.answer.media:
        again += " That needs its files as they were graded, so give each version a folder of its own."
    vouch = f"If it is the same judge, give both runs one {option('judge_name')}."
    if _differ(old.judge, new.judge):
        return f"the baseline's judge was {old.judge} and the candidate's {new.judge}. {again}"
    if _differ(old.address, new.address):
        return f"the judge {new.judge} was at another address, or had other code, for the baseline. {vouch} {again}"
    if models := changed_models(old, new):
        return f"the baseline was judged by the model {models[0]} and the candidate by {models[1]}. {vouch} {again}"
    if _differ(old.prompts, new.prompts):
        return f"the judge's prompts differ, or the metric's options or code. {again}"
    if old.judge and new.judge and old.standard != new.standard:
        return f"the standards differ, or only one run had one. {again}"
    if old.judge and new.judge and old.precedents != new.precedents:
        return f"the judge was shown other precedents on each side, since no answer is its own. {again}"
    if _differ(old.rubrics, new.rubrics):
        if is_reworded(before, after):
            return (
                "the prompts differ, and so do the rubrics written for them. If that is the change under test, "
                f"grade both with one {option('rubrics')} file that goes by id, or holds for every row."
            )
        return f"the rubrics differ. Grade the candidate on the baseline's, with {option('rubrics', 'BASELINE.jsonl')}."
    if _differ(old.reference, new.reference):
        if is_reworded(before, after):
            return "the prompts differ, and so do the references. Give each question an id of its own."
        return f"the references differ. {again}"
    return None


def changed_models(old: Fingerprint, new: Fingerprint) -> tuple[str, str] | None:
    """Two models that answered for one judge."""
    for judge, model in old.models.items():
        if new.models.get(judge, model) != model:
            return model, new.models[judge]
    return None


def is_reworded(before: Score, after: Score) -> bool:
    """Whether the user said something else to each side."""
    if before.prompt_key == after.prompt_key or not before.prompt_key or not after.prompt_key:
        return False
    return request_of(before.prompt_key) != request_of(after.prompt_key)


def _differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other
