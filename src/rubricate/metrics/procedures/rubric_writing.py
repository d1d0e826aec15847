"""Asking a judge for criteria, and turning its answer into rubrics."""

from collections.abc import Iterator
from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.question import STRING, Json, Judge, Question, either, list_of, one_of, record
from rubricate.core.rubric import Rubric
from rubricate.core.value import Value, digest
from rubricate.metrics.checks.writer import WRITER_GUIDE, WRITER_SCHEMA, check_from_writer, rubric_type
from rubricate.metrics.metric import Metric
from rubricate.metrics.prompting import fence, join, numbered, prompt, prompts_digest
from rubricate.metrics.prompting.quotes import Quotable

MOST_CRITERIA = 30


class RubricWriter(Value, frozen=True, kw_only=True):
    prompts: tuple[str, ...]
    types: tuple[str, ...]
    standing: tuple[Rubric, ...] = ()  # added to every rubric, for mistakes that no criterion can foresee
    every_type: bool = False  # each type gets a list of its own, so that none can be left out
    exact_checks: bool = False
    must_quote: bool = True  # its prompts ask for a source for every criterion

    async def write(self, metric: Metric, material: str, media: tuple[Media, ...], judge: Judge) -> tuple[Rubric, ...]:
        guidelines = fence("guidelines", metric.guidelines)
        answer = await judge.ask(
            Question(
                kind="write_criteria",
                instructions=join(self._instructions(), guidelines),
                material=material,
                media=media,
                task=prompt("close_writing"),
                schema=self._schema(),
                metric=metric.full_name,
                judge_model=metric.judge_model,
                verify=self._verify,
            )
        )
        asked = join(material, guidelines)
        quotable = Quotable(asked)
        written: dict[tuple[str, str], dict[str, Any]] = {}
        standing, translations = self._standing_by_id(), dict[str, str]()
        for kind, item in self._criteria(answer.data):
            description, source, check = item["description"].strip(), item["source"].strip(), None
            if isinstance(kind, dict):
                kind, check = rubric_type(kind["kind"]), check_from_writer(kind, asked)
            elif kind in standing:
                # Translations end the list and come once each, so any other criterion with such a type is its own.
                if written and kind not in translations:
                    translations[kind] = description
                    continue
                kind = standing[kind].type or kind
            fields = {
                "description": description,
                "type": kind,
                "source": source or None,
                "quoted": quotable.has(source) if source or self.must_quote else None,
                "check": check,
            }
            written.setdefault((kind if self.every_type else "", description.casefold()), fields)
        every = list(written.values())
        for key, one in standing.items():
            every.append({"description": translations.get(key, one.description), "type": one.type, "check": one.check})
        return tuple(Rubric.of(rubric_id=f"r{number}", **fields) for number, fields in enumerate(every, 1))

    def fingerprint(self) -> str:
        return digest(self._instructions(), self._schema(), prompts_digest("close_writing"))

    def _instructions(self) -> str:
        sections = [prompt(name) for name in self.prompts]
        if self.exact_checks:
            sections.append(WRITER_GUIDE)
        if self.standing:
            sections.append(join(prompt("write_standing"), numbered([r.description for r in self.standing], "s")))
        return "\n\n".join(sections)

    def _schema(self) -> Json:
        fields = {"source": STRING, "description": STRING}
        if not self.every_type:
            # Strict schemas have no optional field, so a check takes the type's place, and most criteria have none.
            # So does the id of a standing criterion, which marks its translation.
            names = one_of(*self.types, *self._standing_by_id())
            fields["type"] = either(names, WRITER_SCHEMA) if self.exact_checks else names
        return record(**{name: list_of(record(**fields), MOST_CRITERIA, 1) for name in self._lists()})

    def _lists(self) -> tuple[str, ...]:
        return self.types if self.every_type else ("criteria",)

    def _criteria(self, data: Json) -> Iterator[tuple[str | Json, Json]]:
        for name in self._lists():
            yield from ((name if self.every_type else item["type"], item) for item in data[name])

    def _verify(self, data: Json) -> None:
        if not all(item["description"].strip() for _, item in self._criteria(data)):
            raise ValueError("a criterion is empty")

    def _standing_by_id(self) -> dict[str, Rubric]:
        return {f"s{number}": rubric for number, rubric in enumerate(self.standing, 1)}
