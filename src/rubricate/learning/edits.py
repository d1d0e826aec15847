"""What stays of a standard when it is learned again: the team's edits, and whatever cannot be learned anew."""

from collections.abc import Sequence

from msgspec.structs import replace

from rubricate.core.errors import InputError
from rubricate.core.value import digest
from rubricate.data.labelled_response import answer_key, prompt_key, response_key, twin_key
from rubricate.data.labels import Labels
from rubricate.data.standard_file import MAX_GUIDE, MAX_STORED_GUIDE, MetricStandard, PartLabel, Precedent, Record
from rubricate.learning.examples import Example
from rubricate.learning.guide import Guide

_ROOM_FOR_MORE = MAX_STORED_GUIDE - MAX_GUIDE - len("\n\n")
_COUNTED = digest("count_close_calls")  # in a record, when learning turned that on


def lasting_part(standard: MetricStandard, metric: str, examples: Sequence[Example], labels: Labels) -> MetricStandard:
    """What the team wrote or edited, and what was learned from answers that are not among the examples.

    A learned guide that the team edited becomes part of its own. Raises InputError if a guide has no room left.
    """
    record, learned = standard.record, (standard.learned_guide or "").strip()
    # What the team deleted or changed stays listed, so that it does not come back.
    written = set(record.written) - {digest(learned), *map(digest, standard.precedents)}
    lasting = MetricStandard(
        guide=standard.guide, record=Record(guide_from=record.guide_from if standard.guide else ())
    )
    if learned and digest(learned) not in record.written:
        sources = tuple(dict.fromkeys((*lasting.record.guide_from, *record.learned_guide_from)))
        lasting = MetricStandard(guide=_paragraphs(standard.guide, learned), record=Record(guide_from=sources))
    elif learned and _mostly_missing(record.learned_guide_from, examples):
        lasting = with_learned(lasting, Guide(learned, record.learned_guide_from))
    if _COUNTED not in written:
        lasting = replace(lasting, count_close_calls=standard.count_close_calls)
    elif not standard.count_close_calls:  # the team turned it off, or deleted it
        lasting = replace(lasting, count_close_calls=False)
    written.discard(_COUNTED)
    if len(lasting.guide or "") > MAX_STORED_GUIDE or len(lasting.learned_guide or "") > _ROOM_FOR_MORE:
        raise InputError(f"The guides for {metric} leave no room to learn more. Shorten `learned_guide`, or delete it.")

    at_hand = {(prompt_key(one.case), response_key(one.case)) for one in examples}
    precedents = []
    for one in standard.precedents:
        if digest(one) not in record.written:
            precedents.append(one)
        elif (one.prompt_key, one.response_key) not in at_hand and (current := _relabelled(one, metric, labels)):
            precedents.append(current)
            written.add(digest(current))
    record = replace(lasting.record, written=tuple(sorted({*written, *lasting.record.written})))
    return replace(lasting, precedents=tuple(precedents), record=record)


def with_learned(lasting: MetricStandard, guide: Guide | None, precedents: Sequence[Precedent] = ()) -> MetricStandard:
    """The part that lasts, and what was learned beside it."""
    present = {(one.prompt_key, one.response_key) for one in lasting.precedents}
    written, sources, text = lasting.record.written, lasting.record.learned_guide_from, lasting.learned_guide
    gone = set(written)
    added = [one for one in precedents if (one.prompt_key, one.response_key) not in present and digest(one) not in gone]
    if guide:
        text = _paragraphs(text, guide.text)
        written, sources = (*written, digest(text)), (*sources, *guide.learned_from)
    record = replace(
        lasting.record,
        written=tuple(dict.fromkeys((*written, *map(digest, added)))),
        learned_guide_from=tuple(dict.fromkeys(sources)),
    )
    return replace(lasting, learned_guide=text, precedents=(*lasting.precedents, *added), record=record)


def with_close_calls_counted(standard: MetricStandard) -> MetricStandard:
    """Unchanged if the team has turned that on or off."""
    if standard.count_close_calls is not None:
        return standard
    record = replace(standard.record, written=(*standard.record.written, _COUNTED))
    return replace(standard, count_close_calls=True, record=record)


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text.strip() for text in texts if text and text.strip())


def _mostly_missing(sources: Sequence[str], examples: Sequence[Example]) -> bool:
    at_hand = {key for one in examples for key in (twin_key(one.case), answer_key(one.case))}
    return 2 * sum(key not in at_hand for key in sources) > len(sources)


def _relabelled(precedent: Precedent, metric: str, labels: Labels) -> Precedent | None:
    """With what the labels file says of it now. None if all its labels were undone."""
    answer = metric, precedent.prompt_key, precedent.response_key
    if labels.was_undone((*answer, None, None)):
        precedent = replace(precedent, label=None, note=None)
    parts = {(one.criterion, one.sentence): one for one in precedent.parts}
    parts = {subject: one for subject, one in parts.items() if not labels.was_undone((*answer, *subject))}
    for one in labels.of_answer(*answer):
        if one.is_whole_row:
            precedent = replace(precedent, label=one.label, note=one.note)
        else:
            parts[one.criterion, one.sentence] = PartLabel.of(one)
    return replace(precedent, parts=tuple(parts.values())) if parts or precedent.label is not None else None
