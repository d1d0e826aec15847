"""A dataset as Google's SDK passes it between calls."""

import os
from collections.abc import Mapping
from typing import Any, Self

from rubricate.core.errors import UsageError
from rubricate.core.score import Usage
from rubricate.google.types.content import Content
from rubricate.google.types.evals import AgentData, AgentInfo, Event, Message
from rubricate.google.types.shape import Dumps, Shape, snake_case

_ROWS_SHOWN = 20


class ResponseCandidate(Shape):
    response: Content | None = None


class EvalCase(Shape):
    _takes_extras = True

    eval_case_id: str | None = None
    prompt: Content | None = None
    responses: list[ResponseCandidate] | None = None
    reference: ResponseCandidate | None = None
    system_instruction: Content | None = None
    conversation_history: list[Message] | None = None
    rubric_groups: dict[str, Any] | None = None
    intermediate_events: list[Event] | None = None
    agent_info: AgentInfo | None = None
    agent_data: AgentData | None = None


class EvaluationDataset(Dumps):
    """`eval_dataset_df` may also be given as a list of dicts or a path. pandas is needed only to read it back."""

    def __init__(self, **given: Any) -> None:
        fields = {snake_case(name): value for name, value in given.items() if value is not None}
        self._table: Any = fields.pop("eval_dataset_df", None)
        self.eval_cases: list[Any] | None = fields.pop("eval_cases", None)
        self.candidate_name: str | None = fields.pop("candidate_name", None)
        self.gcs_source = self.bigquery_source = None
        for name in fields:
            if name in ("gcs_source", "bigquery_source"):
                raise UsageError(f"A {name} is not read. Download the rows, and pass them as eval_dataset_df.")
            raise UsageError(f"EvaluationDataset has no field {name!r}.")
        # Set by the call that made it.
        self.errors: dict[int, str] = {}  # why a row, counted from 0, got no response or no rubrics
        self.notes: list[str] = []
        self.usage = Usage()
        self.estimate: Any = None
        self.allow_media: tuple[str, ...] = ()  # the folders that its media were read from

    @classmethod
    def of(cls, source: Any) -> "EvaluationDataset":
        """From any dataset, those of Google's SDK included."""
        if isinstance(source, cls):
            return source
        if is_evaluation_dataset(source):
            names = ("eval_dataset_df", "eval_cases", "candidate_name", "gcs_source", "bigquery_source")
            fields = {name: getattr(source, name, None) for name in names}
            if fields["eval_dataset_df"] is not None:
                fields["gcs_source"] = None  # only where a copy was saved
            return cls(**fields)
        if isinstance(source, list | tuple) and source and all(type(one).__name__ == "EvalCase" for one in source):
            return cls(eval_cases=list(source))
        return cls(eval_dataset_df=[source] if isinstance(source, Mapping) else source)

    @classmethod
    def load_from_adk_eval_set(cls, eval_set: str | os.PathLike[str] | dict[str, Any]) -> Self:
        """Each case's last invocation gives the prompt and reference. The set holds no responses."""
        from rubricate.data.cases import ReadOptions, read_cases
        from rubricate.metrics.instances import as_request_row

        source = eval_set if isinstance(eval_set, str | os.PathLike) else [eval_set]
        cases = read_cases(source, ReadOptions(trace_format="adk-evalset", adk_evalset="reference"))
        return cls(eval_dataset_df=[as_request_row(case) for case in cases])

    @property
    def eval_dataset_df(self) -> Any:
        """Once read, the DataFrame is the data, so edits to it count."""
        if self._table is not None and not hasattr(self._table, "itertuples"):
            try:
                import pandas
            except ImportError:
                raise UsageError("eval_dataset_df needs pandas. Install it, or use to_rows().") from None
            self._table = pandas.DataFrame(self.to_rows())
        return self._table

    @eval_dataset_df.setter
    def eval_dataset_df(self, table: Any) -> None:
        self._table = table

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

    def source(self) -> Any:
        first, *others = self.sources()
        if others:
            raise UsageError("These eval cases list several responses each. Give one dataset for each candidate.")
        return first

    def to_rows(self) -> list[Any]:
        """One new dict a row."""
        from rubricate.data.tables import read_records

        source = self.source()
        if isinstance(source, list | tuple):
            return [dict(row) if isinstance(row, Mapping) else row for row in source]
        return [record.value for record in read_records(source, verbatim=True)]

    def show(self) -> None:
        from rubricate.core.json import to_jsonable

        rows = self.to_rows() if self._table is not None else self.eval_cases or []
        for index, row in enumerate(map(to_jsonable, rows[:_ROWS_SHOWN])):
            print(f"Row {index}")
            for name, cell in row.items() if isinstance(row, dict) else [("messages", row)]:
                # repr keeps a response's control characters out of the terminal.
                print(f"  {repr(name)[1:-1]}: {cell!r}")
        if len(rows) > _ROWS_SHOWN:
            print(f"and {len(rows) - _ROWS_SHOWN:,} more rows, in to_rows() and eval_dataset_df")

    def model_dump(self, **options: Any) -> dict[str, Any]:
        from rubricate.core.json import to_jsonable

        rows = None if self._table is None else to_jsonable(self.to_rows())
        return _Dumped(eval_dataset_df=rows, eval_cases=self.eval_cases, candidate_name=self.candidate_name).model_dump(
            **options
        )

    def __repr__(self) -> str:
        return f"<EvaluationDataset{f' {self.candidate_name!r}' if self.candidate_name else ''}>"


class _Dumped(Shape):
    eval_dataset_df: Any = None
    eval_cases: Any = None
    candidate_name: str | None = None


def is_evaluation_dataset(value: Any) -> bool:
    return any(kind.__name__ == "EvaluationDataset" for kind in type(value).__mro__)
