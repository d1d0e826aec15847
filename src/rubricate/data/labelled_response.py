"""Whether a label was given for the response that a run graded."""

import hashlib
import os
import unicodedata
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case, media_key
from rubricate.core.conversation import Media
from rubricate.core.json import decode_cell
from rubricate.core.patterns import lazy_pattern
from rubricate.core.value import digest, to_text
from rubricate.data.ids import as_number
from rubricate.data.label_tables import TableLabel
from rubricate.data.tables.records import cell_text

# Spreadsheets rewrite line ends and control characters, and xlsx may spell them as _x000D_.
_CONTROL, _SPELT_CONTROL = lazy_pattern(r"[\x00-\x1f]"), lazy_pattern(r"_x00[01][0-9A-F]_")
_FORMULA_NUMBER_OR_DATE = lazy_pattern(r"[=+\-@].*|(?=.*\d)[^ ]{1,24}(?: [^ ]{1,12})?")
_SHORT_ANSWER = 20  # characters; the label of "Yes" or "Not supported" is all in its context


def prompt_key(case: Case) -> str:
    """Stands for what the response answered: all that the user said, and the context, even if an app retrieved it."""
    return replace(case, question_key=None).prompt_key


def with_file_digests(case: Case) -> Case:
    """The case with a digest of each file in its response, since an app may write another picture under that name."""
    return case.with_answer(replace(case.answer, media=tuple(map(_with_digest, case.answer.media))))


def has_changed_file(case: Case) -> bool:
    """Whether a file in a saved response is no longer the one that was graded."""
    return any(map(is_changed_file, case.answer.media))


def is_changed_file(media: Media) -> bool:
    return bool(media.sha256) and _with_digest(media) != media


def _with_digest(media: Media) -> Media:
    if media.path is None or not os.path.isfile(media.path):
        return media
    with suppress(OSError), open(media.path, "rb") as file:  # a metric that needs the file has said that it is gone
        return replace(media, sha256=hashlib.file_digest(file, "sha256").hexdigest())
    return media


def response_key(case: Case, *, files_by_name: bool = False) -> str:
    """Stands for all that the candidate gave, and that its tools returned. Sheets hold it, so it must not change.

    Results that have no digest of a file know it by its name, and so do the labels and sheets made from them.
    """
    steps = [step for _, step in case.conversation.numbered_steps()]
    calls = [(call.name, call.arguments) for step in steps for call in step.calls]
    media = [(not files_by_name and one.sha256) or media_key(one) for one in case.answer.media]
    key = f"key:{digest(_plain(case.response), calls, media)}"
    answer = case.answer
    replies = [text for step in steps if step is not answer and (text := _plain(step.text or ""))]
    results = [(call.result, call.is_error) for step in steps for call in step.calls]
    return f"{key}.{digest(replies, results)}" if replies or results else key


def ending_of(key: str) -> str:
    """A response's key without the earlier replies and the tools' results, which a rerun may change just a little."""
    return key.partition(".")[0]


def answer_key(case: Case) -> str:
    """Stands for one response to one prompt and context."""
    return digest(prompt_key(case), response_key(case))


def loose_prompt_key(case: Case, *, with_context: bool = True) -> str:
    """The same for prompts and contexts that differ only in spacing or capitals."""
    turns = tuple(replace(turn, user=_plain(turn.user or "").casefold()) for turn in case.conversation.turns)
    context = tuple(_plain(text).casefold() for text in case.context or ()) if with_context else None
    return prompt_key(replace(case, conversation=replace(case.conversation, turns=turns), context=context))


def twin_key(case: Case) -> str:
    """The same for answers so alike that one's label gives away the other's, as when only the retrieval differed."""
    prompt = loose_prompt_key(case, with_context=len(case.response) < _SHORT_ANSWER)
    return digest(prompt, ending_of(response_key(case, files_by_name=True)))


def is_for(label: TableLabel, case: Case) -> bool:
    """False if the label's row shows another response. One that shows none is taken on trust."""
    graded = _plain(case.response)
    if label.response_key is not None:
        if label.response_key not in (response_key(case), response_key(case, files_by_name=True)):
            return False
        if _FORMULA_NUMBER_OR_DATE.fullmatch(graded):  # a spreadsheet may have rewritten the cell
            return True
    if label.response is None:
        return True
    shown = decode_cell(label.response)
    if isinstance(shown, dict | list):
        if isinstance(as_json := decode_cell(case.response), dict | list) and shown == as_json:
            return True
        shown = " ".join(_texts(shown)) or to_text(shown)  # a data file may hold the text inside a message
        return _plain(shown).replace(" ", "") == graded.replace(" ", "")
    shown = _plain(cell_text(shown))
    return as_number(shown) == as_number(graded) or {shown.lower(), graded.lower()} in ({"true"}, {"false"})


def _plain(text: str) -> str:
    """The text without what a spreadsheet changes: spacing, and the apostrophe that guards a formula."""
    spaced = _SPELT_CONTROL.sub(" ", _CONTROL.sub(" ", unicodedata.normalize("NFC", text)))
    return " ".join(spaced.split()).lstrip("' ")


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        return _texts([value.get(name) for name in ("parts", "content", "text")])
    if isinstance(value, list):
        return [text for inner in value for text in _texts(inner)]
    return [value] if isinstance(value, str) else []
