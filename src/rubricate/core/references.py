"""What a reference accepts: one answer, or any of a list of them."""

from rubricate.core.json import decode_cell, decode_structure, json_equal
from rubricate.core.value import to_text

REFERENCES_VERSION = 2  # raise with any change to these rules, so that saved scores are graded again


def listed_answers(reference: str) -> tuple[str, ...]:
    """The answers in a list of texts. A list of numbers, objects or lists is one answer, and gives none."""
    try:
        items = decode_cell(reference)
    except ValueError:
        return ()
    if not isinstance(items, list) or any(isinstance(item, list | dict) for item in items):
        return ()
    if not any(isinstance(item, str) for item in items):
        return ()
    return tuple(text for item in items if item is not None and (text := to_text(item)).strip())


def right_answers(reference: str, response: str = "") -> tuple[str, ...]:
    """The texts to hold the response against. A response that is an array is held against the list as a whole."""
    listed = listed_answers(reference)
    if listed and isinstance(decode_structure(response), list):
        return (reference, *(one for one in listed if isinstance(decode_structure(one), list)))
    return listed or (reference,)


def same_json(one: str, other: str) -> bool:
    """Whether both texts spell out the same object or array."""
    value = decode_structure(one)
    try:
        return value is not one and json_equal(value, decode_structure(other))
    except RecursionError:
        return False


def shown_reference(reference: str | None) -> str | None:
    """The reference as a judge reads it."""
    if reference and listed_answers(reference):
        return f"Any one of these is a right answer, unless the prompt asks for them all as a list: {reference}"
    return reference
