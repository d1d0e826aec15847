"""`rubricate inspect`: the cases as they are read."""

from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import asdict

from rubricate.cli.reading import reading_options
from rubricate.core.case import Case, row_number
from rubricate.core.conversation import Media, Step, ToolCall
from rubricate.core.text import one_line, plural, shorten
from rubricate.core.value import to_json, to_text
from rubricate.data.cases import read_cases
from rubricate.data.notes import ReadingNotes
from rubricate.run.config import read_options

_CASES_SHOWN = 10
_WIDTH = 100


@click.command("inspect")
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print every case whole, one JSON object a line.")
@reading_options
def command(data: str, as_json: bool, **options: Any) -> None:
    """Show the cases in DATA as they are read. Needs no judge."""
    count, notes = 0, ReadingNotes()
    for count, case in enumerate(read_cases(data, read_options(options), notes), 1):
        case_id = row_number(count) if case.id is None else case.id
        if as_json:
            click.echo(to_json(_whole(case_id, case)))
        elif count <= _CASES_SHOWN:
            click.secho(shorten(one_line(f"{case_id} ({case.where})"), _WIDTH), bold=True)
            for label, text in _outline(case):
                click.echo(f"  {label:<10} {shorten(one_line(text), _WIDTH)}")
            click.echo()
    if not as_json:
        rest = f"; the first {_CASES_SHOWN} are shown" if count > _CASES_SHOWN else ""
        click.echo(f"{plural(count, 'case')}{rest}. --json prints everything, uncut.")
    for note in notes.sentences():
        click.echo(one_line(note), err=True)


def _whole(case_id: str, case: Case) -> dict[str, Any]:
    conversation = case.conversation
    several_agents = len({step.agent for _, step in conversation.numbered_steps()} - {None}) > 1
    return {
        "id": case_id,
        "prompt": case.prompt,
        "response": None if case.awaits_response else case.response,
        "context": case.context,
        "reference": case.reference,
        "system": conversation.system,
        "tools": None if conversation.tools is None else [asdict(tool) for tool in conversation.tools],
        "turns": [
            {"user": turn.user, "steps": [_step(step, several_agents) for step in turn.steps], **_media(turn.media)}
            for turn in conversation.turns
        ],
        **({"agents": conversation.agents} if len(conversation.agents) > 1 else {}),
        **({"app_error": case.app_error} if case.app_error else {}),
        "notes": conversation.notes,
        "gaps": conversation.gaps,
        "rubric_groups": case.rubric_groups,
        "columns": case.columns,
    }


def _step(step: Step, name_agent: bool) -> dict[str, Any]:
    calls = [_call(call) for call in step.calls]
    agent = {"agent": step.agent} if name_agent else {}
    return {"reasoning": step.reasoning, "text": step.text, "calls": calls, **agent, **_media(step.media)}


def _call(call: ToolCall) -> dict[str, Any]:
    usual = {name: getattr(call, name) for name in ("id", "name", "arguments", "result", "is_error")}
    unanswered = {} if call.answered else {"answered": False}
    return {**usual, **unanswered, **({"built_in": True} if call.built_in else {}), **_media(call.media)}


def _media(media: tuple[Media, ...]) -> dict[str, Any]:
    return {"media": [_attachment(one) for one in media]} if media else {}


def _attachment(media: Media) -> Any:
    return media if media.data is None else {"mime_type": media.mime_type, "bytes": len(media.data)}


def _outline(case: Case) -> Iterator[tuple[str, str]]:
    conversation = case.conversation
    if conversation.system:
        yield "system", conversation.system
    if conversation.tools:
        yield "tools", ", ".join(tool.name for tool in conversation.tools)
    answer = case.answer
    for index, turn in enumerate(conversation.turns):
        if turn.user is not None:
            yield "prompt" if index == case.answer_turn else "user", turn.user
        yield from (("attached", to_text(_attachment(one))) for one in turn.media)
        for step in turn.steps:
            label = "response" if step is answer else "assistant"
            if step.text is not None:
                yield label, step.text or "(empty)"
            yield from ((label, to_text(_attachment(one))) for one in step.media)
            for call in step.calls:
                result = to_text(call.result) if call.answered else "(no result)"
                yield "call", f"{call.name} {to_text(call.arguments)} -> {result}"
    if case.awaits_response:
        yield "response", "(no such column)"
    yield from (("context", passage) for passage in case.context or ())
    if case.reference is not None:
        yield "reference", case.reference
    for name, rubrics in case.rubric_groups.items():
        yield "rubrics", f"{name}: {len(rubrics)}"
    if case.app_error:
        yield "app error", case.app_error
    yield from (("note", note) for note in conversation.notes)
    yield from (("gap", gap) for gap in conversation.gaps)
    if case.columns:
        yield "columns", ", ".join(case.columns)
