"""Which rows a person should label next."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from rubricate.analysis.scales import scale_of, value_of
from rubricate.core.score import Score
from rubricate.core.sequences import round_robin
from rubricate.core.value import Value, digest


class RowToLabel(Value, frozen=True):
    id: str  # the row's name
    candidate: str
    metric: str
    reason: str


def worth_labelling(
    scores: Iterable[Score], is_labelled: Callable[[Score], object], count: int = 20
) -> list[RowToLabel]:
    """The judged rows whose labels would teach most, the best first. These are chosen, so they are never `blind`.

    The judge's doubts come first. Its failures and passes alternate, since agreement is measured on both, and each
    prompt has its turn before any has a second.
    """
    found: defaultdict[tuple[str, bool], list[tuple[int, str, str, RowToLabel]]] = defaultdict(list)
    for score in scores:
        if score.status not in ("scored", "abstained") or score.no_response or is_labelled(score):
            continue
        if score.fingerprint and not score.fingerprint.judge:
            continue
        scale = scale_of(score)
        passed = value_of(score, scale) == scale.best
        rank, reason = _doubt(score, passed)
        row = RowToLabel(score.row_name, score.candidate, score.metric, reason)
        found[score.metric, passed].append((rank, digest(row.id, row.candidate), score.prompt_key or row.id, row))
    queues = []
    for _, entries in sorted(found.items()):
        seen, turns = Counter[str](), []
        for place, (_, _, prompt, row) in enumerate(sorted(entries, key=lambda entry: entry[:2])):
            turns.append((seen[prompt], place, row))
            seen[prompt] += 1
        queues.append([row for _, _, row in sorted(turns)[:count]])
    return round_robin(queues)[:count]


def _doubt(score: Score, passed: bool) -> tuple[int, str]:
    if score.status == "abstained":
        return 0, "The judge abstained."
    if any(verdict.close for verdict in score.rubric_verdicts) or any(one.doubtful for one in score.sentences):
        return 1, "It was a close call."
    return 2, f"The judge {'passed it' if passed else 'found fault with it'}."
