"""A user's dataset, as a stream of cases."""

import os
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Media, Tool, Turn
from rubricate.core.errors import InputError, UsageError
from rubricate.core.json import to_jsonable
from rubricate.core.paths import nested_paths
from rubricate.core.text import column_key
from rubricate.data import traces
from rubricate.data.cases.app_errors import read_app_error
from rubricate.data.cases.borrowing import borrowed_fields
from rubricate.data.cases.call_columns import with_listed_calls
from rubricate.data.cases.cells import read_context, read_id, read_images, read_reference
from rubricate.data.cases.columns import Columns, column_option, list_names
from rubricate.data.cases.exports import CANDIDATE
from rubricate.data.cases.flat_rows import flat_conversation
from rubricate.data.cases.google_cells import google_cells
from rubricate.data.cases.options import ReadOptions as ReadOptions
from rubricate.data.cases.records import dataset_records
from rubricate.data.cases.selection import Selection
from rubricate.data.cases.trace_rows import kept_columns, trace_cases
from rubricate.data.media_paths import MediaFolders
from rubricate.data.notes import OnNote, ReadingNotes
from rubricate.data.rubric_files.criteria import read_rubric_groups, read_rubric_list
from rubricate.data.tables import read_records, source_name
from rubricate.data.tables.records import Record, is_blank
from rubricate.data.traces.builder import NO_TOOL_LIST
from rubricate.data.traces.chats.messages import is_message
from rubricate.data.traces.spans.records import is_span_record
from rubricate.data.traces.tools import read_tools
from rubricate.storage.places import shards

_DEFAULTS = ReadOptions()
_THREAD_KEYS = ("conversation_id", "session_id", "thread_id", "chat_id")


def read_cases(source: Any, options: ReadOptions = _DEFAULTS, notes: ReadingNotes | None = None) -> Iterator[Case]:
    """Cases from files, a DataFrame or an iterable of dicts. Raises InputError, which names the row and the cause.

    `notes` gathers what the user should know about the files and their cases.
    """
    notes = notes or ReadingNotes()
    if options.trace_format not in (None, *traces.FORMATS):
        raise UsageError(f"There is no trace format {options.trace_format!r}. Use one of: {', '.join(traces.FORMATS)}.")
    if options.adk_evalset not in (None, "run", "reference"):
        raise UsageError(f"adk_evalset is 'run' or 'reference', not {options.adk_evalset!r}.")
    tools = declared_tools(options.tools)
    empty = True
    for case in _cases(source, options, notes):
        empty, conversation = False, case.conversation
        if options.system and not conversation.system:
            conversation = replace(conversation, system=options.system)
        if tools is not None and conversation.tools is None:
            left = tuple(note for note in conversation.notes if note != NO_TOOL_LIST)
            conversation = replace(conversation, tools=tools, notes=left)
        if conversation is not case.conversation:
            case = replace(case, conversation=conversation)
        if conversation.notes:
            notes.add_case(case)
        yield case
    if empty:
        raise InputError(f"{source_name(source)}: it holds no rows.")


def missing_column(case: Case, name: str) -> str:
    """What to tell the user when a metric needs an input that the row lacks."""
    present = {
        "id": case.id is not None,
        "prompt": case.prompt is not None,
        "response": not case.awaits_response,
        "context": case.context is not None,
        "reference": case.reference is not None,
        "history": bool(case.history),
        "rubric_groups": bool(case.rubric_groups),
    }
    found = list_names([*(field for field, there in present.items() if there), *case.columns])
    return (
        f"{case.where}: it has no {name}: the column is missing, or empty in this row. Columns found: {found}. "
        f"If one of them holds the {name}, name it with {column_option(name, 'NAME')}.{_paths_advice(case.columns)}"
    )


def _paths_advice(row: dict[str, Any]) -> str:
    paths = nested_paths(row)
    return f" A path into a column will do too: {', '.join(paths)}." if paths else ""


def _cases(source: Any, options: ReadOptions, notes: ReadingNotes) -> Iterator[Case]:
    name = source_name(source)
    selection = Selection(options.select)

    def note(text: str) -> None:
        notes.add(f"{name}: {text}")

    if not isinstance(source, str | os.PathLike):
        yield from _Reader(source, options, selection, note).cases()
    else:
        for shard in shards(source):
            with shard.local() as path:
                for case in _Reader(path, options, selection, note).cases():
                    yield replace(case, where=case.where.replace(str(path), shard.name)) if shard.files else case
    selection.check(name)


def declared_tools(tools: Any) -> tuple[Tool, ...] | None:
    if tools is None:
        return None
    from_file = isinstance(tools, str | os.PathLike)
    try:
        declarations = [record.value for record in read_records(tools)] if from_file else to_jsonable(tools)
        if from_file and len(declarations) == 1 and isinstance(declarations[0], dict):
            declarations = declarations[0].get("tools", declarations)
        return read_tools(declarations)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{tools if from_file else 'tools'}: {error}") from None


class _Reader:
    def __init__(self, source: Any, options: ReadOptions, selection: Selection, note: OnNote) -> None:
        self._selection, self._note = selection, note
        self._name = self._where = source_name(source)
        self._options = options
        self._columns = Columns(options.columns)
        home = Path(source).expanduser().parent if isinstance(source, str | os.PathLike) else Path.cwd()
        self._media = MediaFolders(home, options.allow_media)
        self._records = dataset_records(source, options, note)

    def cases(self) -> Iterator[Case]:
        try:
            yield from self._read()
        except UsageError:
            raise
        except ValueError as error:
            raise InputError(f"{self._where}: {str(error).rstrip('.')}.") from None

    def _read(self) -> Iterator[Case]:
        first = next(self._records, None)
        if first is None:
            return
        records = chain([first], self._records)
        if is_span_record(first.value) and "response" not in self._options.columns:
            spans = traces.read_spans((record.value for record in records), format=self._options.trace_format)
            for number, case in enumerate(spans, 1):
                yield replace(case, where=f"{self._name}, trace {case.id or number}")
        elif self._is_lone_message(first.value):
            yield from self._threads(records)
        else:
            for record in records:
                self._where = record.where
                yield from self._row(record.value)
                if record is first and self._columns.lacks_main_input():
                    break
            for ours, theirs in self._columns.unseen.items():
                row = first.value if isinstance(first.value, dict) else {}
                raise InputError(
                    f"{self._name}: it has no column {theirs!r} to use as {ours}. "
                    f"Columns found: {list_names(row)}.{_paths_advice(row)}"
                )

    def _is_lone_message(self, value: Any) -> bool:
        if not isinstance(value, dict) or self._options.columns:
            return False
        if "expected_tool_use" in value:  # a turn of ADK's older eval files
            return True
        return {"prompt", "response", "messages"}.isdisjoint(map(column_key, value)) and is_message(value)

    def _threads(self, records: Iterator[Record]) -> Iterator[Case]:
        """A file of messages is one conversation, or several if the messages say which they belong to."""
        threads: dict[str | None, list[Any]] = {}
        for thread, group in groupby((record.value for record in records), _thread_of):
            threads.setdefault(thread, []).extend(group)
        if len(threads) > 1 and None in threads:
            raise ValueError("only some of its messages say which conversation they belong to")
        for thread, messages in threads.items():
            self._where = self._name if thread is None else f"{self._name}, conversation {thread}"
            for case in self._row(messages):
                yield case if thread is None else replace(case, id=thread)

    def _row(self, row: Any) -> list[Case]:
        if not isinstance(row, dict):
            cases = self._trace(row) if isinstance(row, list) else None
            if cases is None:
                raise ValueError(f"a row is an object with named columns, or a list of messages, not {row!r:.60}")
            return self._with_row(cases, Case(Conversation(), where=self._where), None)

        if all(map(is_blank, row.values())) and (len(row) != 1):  # with one column, it is an empty response
            return []
        if self._columns.paths:
            row = self._columns.with_paths(row)
        layout = self._columns.layout(row)
        is_export = False
        for export in layout.exports:
            if translated := export.apply(row):
                self._note(f"read as {export.description}.")
                if export.names_candidate and not self._selection.takes(translated.get(CANDIDATE)):
                    return []
                row, layout, is_export = translated, self._columns.layout(translated), True
                break
        fields = {ours: row[name] for ours, name in layout.fields}
        columns = {ours: row[name] for ours, name in layout.others}
        cases = None
        if layout.may_be_trace or self._options.trace_format:
            (output,) = (None,) if is_export else layout.borrowed.get("response", (None,))
            cases = trace_cases(fields, columns, output, self._trace, self._note)
        if layout.borrowed or layout.unclear:
            fields |= borrowed_fields(row, fields, layout, self._note, is_trace=cases is not None)
        groups = read_rubric_groups(fields["rubric_groups"]) if "rubric_groups" in fields else {}
        if "rubrics" in fields and (rubrics := read_rubric_list(fields["rubrics"])):
            groups["default"] = groups.get("default", ()) + rubrics
        row_id = read_id(fields.get("id"))
        context = read_context(fields["context"]) if "context" in fields else None
        reference = read_reference(fields.get("reference"))
        app_error = read_app_error(fields)
        cells = google_cells(fields, columns)

        if cases is None:
            conversation, awaits = flat_conversation(fields, columns, self._media, self._options.media_response)
            case = Case(conversation, row_id, self._where, context, reference, groups, columns, awaits, app_error)
            cases = [replace(case, google_cells=cells) if cells else case]
        else:
            if len(cases) > 1 or columns.get("custom_id"):  # a batch's own id differs from run to run
                row_id = None
            columns = kept_columns(fields, columns, cases, self._note)
            own = Case(Conversation(), row_id, self._where, context, reference, groups, columns, app_error=app_error)
            cases = self._with_row(cases, replace(own, google_cells=cells), fields.get("image"))
        if layout.calls and len(cases) == 1:
            return [with_listed_calls(cases[0], layout.calls, row[layout.calls], self._note)]
        return cases

    def _with_row(self, cases: list[Case], own: Case, images: Any) -> list[Case]:
        """A trace's cases, with what the row's own columns say, which comes first."""
        return [
            replace(
                case,
                conversation=self._with_media(case, images),
                id=case.id if own.id is None else own.id,
                where=own.where if len(cases) == 1 else f"{own.where}, case {number}",
                context=case.context if own.context is None else own.context,
                reference=case.reference if own.reference is None else own.reference,
                rubric_groups={**case.rubric_groups, **own.rubric_groups},
                columns={**case.columns, **own.columns},
                app_error=own.app_error or case.app_error,
                google_cells=own.google_cells,
            )
            for number, case in enumerate(cases, 1)
        ]

    def _trace(self, value: Any) -> list[Case] | None:
        return traces.read_trace(value, format=self._options.trace_format, adk_evalset=self._options.adk_evalset)

    def _with_media(self, case: Case, images: Any) -> Conversation:
        if images is None and not any(map(_has_media, case.conversation.turns)):
            return case.conversation
        turns = [self._local_media(turn) for turn in case.conversation.turns]
        if turns and not is_blank(images):
            turn = turns[case.answer_turn]
            turns[case.answer_turn] = replace(turn, media=turn.media + read_images(images, self._media))
        return replace(case.conversation, turns=tuple(turns))

    def _local_media(self, turn: Turn) -> Turn:
        """A trace may name files of the machine that made it. Those stay URIs, which are never read."""

        def local(media: Media) -> Media:
            try:
                return self._media.localised(media)
            except ValueError:
                return media

        steps = (replace(step, media=tuple(map(local, step.media))) if step.media else step for step in turn.steps)
        return Turn(turn.user, tuple(steps), tuple(map(local, turn.media)))


def _has_media(turn: Turn) -> bool:
    return bool(turn.media) or any(step.media for step in turn.steps)


def _thread_of(message: Any) -> str | None:
    if not isinstance(message, dict):
        return None
    return next((read_id(cell) for name, cell in message.items() if column_key(name) in _THREAD_KEYS), None)
