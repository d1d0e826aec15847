"""A dataset as Google's SDK passes it between calls."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, InstanceOf, PrivateAttr, SerializationInfo, field_serializer, model_validator

from rubricate.core.errors import UsageError
from rubricate.core.installing import needs_package
from rubricate.core.json import to_jsonable
from rubricate.core.score import Usage
from rubricate.core.text import plural
from rubricate.google.types.content import Content
from rubricate.google.types.evals import AgentData, AgentInfo, Event, Message, UserScenario
from rubricate.google.types.shape import OpenShape, Raw, Shape, dump_raw

if TYPE_CHECKING:
    from rubricate.data.cases import ReadOptions

_ROWS_SHOWN = 20


class ResponseCandidate(Shape):
    response: Content | None = None

    @classmethod
    def _fields_from_text(cls, text: str) -> dict[str, Any]:
        return {"response": text}


class EvalCase(OpenShape):
    """Any other field is a column of the row."""

    eval_case_id: str | None = None
    prompt: Content | None = None
    responses: list[ResponseCandidate] | None = None
    reference: ResponseCandidate | None = None
    system_instruction: Content | None = None
    conversation_history: list[Message] | None = None
    rubric_groups: dict[str, Raw] | None = None
    intermediate_events: list[Event] | None = None
    agent_info: AgentInfo | None = None
    agent_data: AgentData | None = None
    user_scenario: UserScenario | None = None


class EvaluationDataset(Shape):
    """`eval_dataset_df` may also be given as a list of dicts or a path. pandas is needed only to read it back."""

    eval_dataset_df: Any = None
    eval_cases: list[EvalCase] | None = None
    candidate_name: str | None = None
    gcs_source: Any = Field(default=None, exclude=True)
    bigquery_source: Any = Field(default=None, exclude=True)
    # Set by the call that made it.
    errors: dict[int, str] = Field(default={}, exclude=True)  # why a row, counted from 0, got no response or rubrics
    notes: list[str] = Field(default=[], exclude=True)
    usage: InstanceOf[Usage] = Field(default_factory=Usage, exclude=True)
    estimate: Any = Field(default=None, exclude=True)
    allow_media: tuple[str, ...] = Field(default=(), exclude=True)  # the folders that its media were read from
    _read: "ReadOptions | None" = PrivateAttr(default=None)

    @classmethod
    def of(cls, source: Any, read: "ReadOptions | None" = None) -> "EvaluationDataset":
        """From any dataset, those of Google's SDK included. `read` says how a file is to be read."""
        if type(source).__name__ == "EvaluationDataset" or isinstance(source, cls):
            return cls.model_validate(source)
        if isinstance(source, list | tuple) and source and all(type(one).__name__ == "EvalCase" for one in source):
            return cls(eval_cases=list(source))
        dataset = cls(eval_dataset_df=[source] if isinstance(source, Mapping) else source)
        dataset._read = read
        return dataset

    @classmethod
    def load_from_adk_eval_set(cls, eval_set: str | os.PathLike[str] | dict[str, Any]) -> Self:
        """Each case's last invocation gives the prompt and reference. The set holds no responses."""
        from rubricate.data.cases import ReadOptions, read_cases
        from rubricate.metrics.instances import as_request_row

        source = eval_set if isinstance(eval_set, str | os.PathLike) else [eval_set]
        cases = read_cases(source, ReadOptions(trace_format="adk-evalset", adk_evalset="reference"))
        return cls(eval_dataset_df=[as_request_row(case) for case in cases])

    def sources(self) -> list[Any]:
        """What a run reads: one source, or one for each of the responses that its eval cases list."""
        if self._table is not None:
            return [self._table]
        if not self.eval_cases:
            raise UsageError("The dataset is empty: it has neither eval_dataset_df nor eval_cases.")
        rows = [EvalCase.model_validate(case).model_dump(exclude_none=True) for case in self.eval_cases]
        responses = [[one.get("response") for one in row.pop("responses", ())] for row in rows]
        if not (most := max(map(len, responses))):
            return [rows]
        return [
            [
                row | {"response": own[place] if place < len(own) else None} if own or "agent_data" not in row else row
                for row, own in zip(rows, responses, strict=True)
            ]
            for place in range(most)
        ]

    def only_source(self) -> Any:
        first, *others = self.sources()
        if others:
            raise UsageError("These eval cases list several responses each. Give one dataset for each candidate.")
        return first

    def to_rows(self) -> list[Any]:
        """One new dict a row."""
        from rubricate.data.cases import ReadOptions
        from rubricate.google.rows import source_rows

        source = self.only_source()
        if isinstance(source, list | tuple):
            return [dict(row) if isinstance(row, Mapping) else row for row in source]
        return [row.value for row in source_rows(source, self._read or ReadOptions())]

    def show(self) -> None:
        rows = self.to_rows() if self._table is not None else self.eval_cases or []
        for index, row in enumerate(map(to_jsonable, rows[:_ROWS_SHOWN])):
            print(f"Row {index}")
            for name, cell in row.items() if isinstance(row, dict) else [("messages", row)]:
                # repr keeps a response's control characters out of the terminal.
                print(f"  {repr(name)[1:-1]}: {cell!r}")
        if len(rows) > _ROWS_SHOWN:
            print(f"and {plural(len(rows) - _ROWS_SHOWN, 'more row')}, in to_rows() and eval_dataset_df")

    def __repr__(self) -> str:
        return f"<EvaluationDataset{f' {self.candidate_name!r}' if self.candidate_name else ''}>"

    __str__ = __repr__

    if not TYPE_CHECKING:  # or any attribute would pass a type check

        def __getattribute__(self, name):
            return self._frame() if name == "eval_dataset_df" else super().__getattribute__(name)

    @property
    def _table(self) -> Any:
        """`eval_dataset_df` as it is held, without making a DataFrame of it."""
        return vars(self)["eval_dataset_df"]

    def _frame(self) -> Any:
        """Once read, the DataFrame is the data, so edits to it count."""
        if self._table is not None and not hasattr(self._table, "itertuples"):
            try:
                import pandas
            except ImportError:
                raise UsageError(needs_package("eval_dataset_df, unlike to_rows(),", "pandas")) from None
            self.eval_dataset_df = pandas.DataFrame(self.to_rows())
        return self._table

    @model_validator(mode="after")
    def _refuse_stored_rows(self) -> Self:
        # Beside the rows themselves, Google's gcs_source says only where a copy was saved.
        if self.bigquery_source or (self.gcs_source and self._table is None):
            name = "bigquery_source" if self.bigquery_source else "gcs_source"
            raise UsageError(f"A {name} is not read. Download the rows, and pass them as eval_dataset_df.")
        return self

    @field_serializer("eval_dataset_df", when_used="unless-none")
    def _dump_rows(self, _: Any, info: SerializationInfo) -> Any:
        return dump_raw(self.to_rows(), info)
