"""Asking a judge for criteria, and turning its answer into rubrics."""

from collections.abc import Iterable, Iterator
from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.question import STRING, Json, Judge, Question, list_of, one_of, record
from rubricate.core.rubric import Rubric
from rubricate.core.value import Value
from rubricate.metrics.checks.writer import WRITER_GUIDE, WRITER_SCHEMA, check_from_writer
from rubricate.metrics.metric import Metric
from rubricate.metrics.prompting import fence, join, numbered, prompt

MOST_CRITERIA = 30


class RubricWriter(Value, frozen=True, kw_only=True):
    prompts: tuple[str, ...]
    types: tuple[str, ...]
    standing: tuple[Rubric, ...] = ()  # added to every rubric, for mistakes that no criterion can foresee
    every_type: bool = False  # each type gets a list of its own, so that none can be left out
    exact_checks: bool = False

    async def write(self, metric: Metric, material: str, media: tuple[Media, ...], judge: Judge) -> tuple[Rubric, ...]:
        material = join(material, fence("guidelines", metric.guidelines))
        answer = await judge.ask(
            Question(
                kind="write_criteria",
                material=material,
                media=media,
                task=self.task(),
                schema=self._schema(),
                metric=metric.full_name,
                judge_model=metric.judge_model,
                verify=self._verify,
            )
        )
        written: dict[tuple[str, str], dict[str, Any]] = {}
        for kind, item in self._criteria(answer.data):
            description = item["description"].strip()
            check = check_from_writer(item["check"], material) if self.exact_checks else None
            fields = {
                "description": description,
                "type": kind,
                "source": item["source"].strip() or None,
                "check": check,
            }
            written.setdefault((kind if self.every_type else "", description.casefold()), fields)
        every = [*written.values(), *self._standing(answer.data)]
        return tuple(Rubric.of(rubric_id=f"r{number}", **fields) for number, fields in enumerate(every, 1))

    def task(self) -> str:
        sections = [prompt(name) for name in self.prompts]
        if self.exact_checks:
            sections.append(WRITER_GUIDE)
        if self.standing:
            sections.append(join(prompt("write_standing"), numbered([r.description for r in self.standing], "s")))
        return "\n\n".join(sections)

    def _schema(self) -> Json:
        fields = {"source": STRING, "description": STRING}
        if not self.every_type:
            fields["type"] = one_of(*self.types)
        if self.exact_checks:
            fields["check"] = WRITER_SCHEMA
        lists: Json = {name: list_of(record(**fields), MOST_CRITERIA, 1) for name in self._lists()}
        if self.standing:
            lists |= {"language": one_of("english", "other"), "translations": list_of(STRING, len(self.standing))}
        return record(**lists)

    def _lists(self) -> tuple[str, ...]:
        return self.types if self.every_type else ("criteria",)

    def _criteria(self, data: Json) -> Iterator[tuple[str, Json]]:
        for name in self._lists():
            yield from ((name if self.every_type else item["type"], item) for item in data[name])

    def _verify(self, data: Json) -> None:
        if not all(item["description"].strip() for _, item in self._criteria(data)):
            raise ValueError("a criterion is empty")

    def _standing(self, data: Json) -> Iterable[dict[str, Any]]:
        descriptions = [rubric.description for rubric in self.standing]
        if data.get("language") == "other":
            translations = [text.strip() for text in data["translations"] if text.strip()]
            if len(translations) == len(descriptions):
                descriptions = translations
        for rubric, description in zip(self.standing, descriptions, strict=True):
            yield {"description": description, "type": rubric.type, "check": rubric.check}
