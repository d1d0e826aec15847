"""Telling what a team wrote in a standard from what learning wrote, so that learning again replaces only its own."""

from collections.abc import Sequence

from msgspec.structs import replace

from rubricate.core.value import digest
from rubricate.data.standard_file import MetricStandard, Precedent, Record
from rubricate.learning.guide import Guide


def own_part(standard: MetricStandard) -> MetricStandard:
    """What the team wrote or edited. A learned guide that it edited becomes part of its own."""
    record, learned = standard.record, (standard.learned_guide or "").strip()
    guide, sources = standard.guide, record.guide_from if standard.guide else ()
    if learned and digest(learned) not in record.written:
        guide = "\n\n".join(filter(None, ((guide or "").strip(), learned)))
        sources = tuple(dict.fromkeys((*sources, *record.learned_guide_from)))
    precedents = tuple(one for one in standard.precedents if digest(one) not in record.written)
    # Those that it deleted or changed stay listed, so that they do not come back.
    gone = set(record.written) - {digest(learned), *map(digest, standard.precedents)}
    return MetricStandard(
        guide=guide, precedents=precedents, record=Record(written=tuple(sorted(gone)), guide_from=sources)
    )


def with_learned(own: MetricStandard, guide: Guide | None, precedents: Sequence[Precedent] = ()) -> MetricStandard:
    """The team's own part, and what was learned beside it."""
    edited = {(one.prompt_key, one.response_key) for one in own.precedents}
    gone = set(own.record.written)
    added = [one for one in precedents if (one.prompt_key, one.response_key) not in edited and digest(one) not in gone]
    written = (*own.record.written, *([digest(guide.text.strip())] if guide else []), *map(digest, added))
    record = replace(
        own.record, written=tuple(dict.fromkeys(written)), learned_guide_from=guide.learned_from if guide else ()
    )
    return replace(own, learned_guide=guide and guide.text, precedents=(*own.precedents, *added), record=record)
