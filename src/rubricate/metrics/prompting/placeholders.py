"""Filling a user's template from a case."""

import re
from collections.abc import Callable

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Media
from rubricate.core.patterns import lazy_pattern
from rubricate.core.references import shown_reference
from rubricate.core.text import column_key, option
from rubricate.core.value import to_text
from rubricate.metrics.prompting import fence, join, numbered
from rubricate.metrics.prompting.rendering import Renderer

_PLACEHOLDER = lazy_pattern(r"\{([^\W\d]\w*)\}")
ROW_PARTS = ("id", "instruction", "tools", "history", "prompt", "context", "trace", "response", "reference", "rubrics")
_ALIASES = {
    "conversation_history": "history",
    "system_instruction": "instruction",
    "developer_instruction": "instruction",
    "tool_declarations": "tools",
    "agent_data": "trace",
    "agent_eval_data": "trace",
    "intermediate_events": "trace",
    "rubric_groups": "rubrics",
}


def placeholders(template: str) -> list[str]:
    """The names between braces. Any other brace, as in JSON, is plain text."""
    return list(dict.fromkeys(_ALIASES.get(name, name) for name in _PLACEHOLDER.findall(template)))


def fixed_start(template: str) -> str:
    """The whole paragraphs that come before the first placeholder."""
    return _PLACEHOLDER.split(template, maxsplit=1)[0].rpartition("\n\n")[0]


def substitute(template: str, value_of: Callable[[str], str]) -> str:
    """One pass, so that braces in the data are never expanded."""
    return _PLACEHOLDER.sub(lambda match: value_of(match[1]), template)


def column(case: Case, name: str) -> str | None:
    """One of the row's other columns, whatever its case and spaces."""
    found = case.columns.get(name)
    if found is None:
        spelt = (cell for key, cell in case.columns.items() if _same_name(key, name))
        found = next(spelt, None)
    return None if found is None else to_text(found)


def _same_name(one: str, other: str) -> bool:
    return column_key(one) == column_key(other) or one.casefold() == other.casefold()


def has_part(case: Case, name: str) -> bool:
    """Whether the row has an instruction, a history, a context or a reference."""
    parts = {
        "instruction": case.conversation.system,
        "history": case.history,
        "context": any(case.context or ()),
        "reference": case.reference,
    }
    return bool(parts[name])


def fill(template: str, case: Case, rubric_group: str | None = None) -> tuple[str, tuple[Media, ...]]:
    """The text with each value fenced, and the media it mentions. Raises ValueError for a value that the row lacks."""
    renderer = Renderer()
    names = placeholders(template)
    forged = re.compile(rf"<(?=\s*/?\s*(?:{'|'.join(names)})\b)", re.IGNORECASE)

    def with_media(text: str | None, media: tuple[Media, ...]) -> str | None:
        first = len(renderer.media) + 1
        renderer.media += media
        return join(text, *(f"(attachment {first + n})" for n in range(len(media)))) if media else text

    def shown(name: str) -> str:
        conversation, text = case.conversation, None
        match name:
            case "history":
                return f"<history>\n{renderer.trace(case.history) if case.history else 'None.'}\n</history>"
            case "trace":
                return renderer.trace(conversation.turns)
            case "tools" if conversation.tools is not None:
                return renderer.configuration(Conversation(tools=conversation.tools))
            case "prompt":
                text = with_media(case.prompt, case.turn.media)
            case "response" if not case.awaits_response:
                text = with_media(case.response, case.answer.media)
            case "reference":
                text = shown_reference(case.reference)
            case "context" if case.context is not None:
                text = "\n\n".join(case.context)
            case "instruction":
                text = conversation.system
            case "id":
                text = case.id
            case "rubrics":
                text = _rubrics(case, rubric_group)
        if text is None and (text := column(case, name)) is None:
            others = f" Its other columns: {', '.join(case.columns)}." if case.columns else ""
            raise ValueError(f"the template has {{{name}}}, and the row has no such column, or it is empty.{others}")
        return fence(name, forged.sub("&lt;", text))

    values = {name: shown(name) for name in names}
    return substitute(template, lambda name: values[_ALIASES.get(name, name)]), renderer.media


def _rubrics(case: Case, group: str | None) -> str | None:
    groups = case.rubric_groups
    if group is None and len(groups) > 1:
        names = ", ".join(groups)
        raise ValueError(f"the row has several rubric groups ({names}). Choose one with {option('rubric_group')}.")
    rubrics = groups.get(group) if group else next(iter(groups.values()), None)
    return numbered([rubric.description for rubric in rubrics], "r") if rubrics else None
