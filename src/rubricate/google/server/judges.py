"""The judges that the operator allowed. Every client shares their cache, pacing and caps."""

from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Self

from msgspec.structs import replace

from rubricate.core.errors import UsageError
from rubricate.core.question import Answer, Question, QuestionKind
from rubricate.core.text import option, shorten
from rubricate.google.names import model_id
from rubricate.google.server.errors import ApiError
from rubricate.judges.calls.pacing import Pacing
from rubricate.judges.cost.budget import Caps
from rubricate.judges.providers.base import Provider
from rubricate.judges.router import JudgeRouter, default_pacing
from rubricate.judges.settings import JudgeSettings
from rubricate.judges.spec import main_judge, settings_for


class Chosen:
    """The Judge for one metric of one request."""

    def __init__(self, judge: JudgeRouter, writer: JudgeRouter) -> None:
        self._judge, self._writer = judge, writer
        self.name = judge.fingerprint

    def require(self, metric_name: str, kinds: Iterable[QuestionKind]) -> None:
        for kind in kinds:
            self._router(kind).require(metric_name, [kind])

    async def ask(self, question: Question) -> Answer:
        return await self._router(question.kind).ask(question)

    def _router(self, kind: QuestionKind) -> JudgeRouter:
        return self._writer if kind == "write_criteria" else self._judge


class Judges:
    """Use it in `async with`. Each of `allowed` is SPEC or NAME=SPEC."""

    def __init__(self, settings: JudgeSettings, allowed: Sequence[str] = ()) -> None:
        settings = replace(settings, judge=main_judge(settings.judge))
        settings = replace(settings, outage_wait=settings.outage_wait or 0)  # a client is better told than kept waiting
        capped = settings.max_calls is not None or settings.max_cost is not None
        budget = Caps(settings.max_calls, settings.max_cost) if capped else None
        pacings: dict[str, Pacing] = {}

        def pacing(provider: Provider) -> Pacing:
            # Clients' connections need open files too, so they count as one more judge.
            return pacings.setdefault(provider.spec, default_pacing(provider, settings, 2 + len(allowed)))

        self.default = JudgeRouter(settings, budget=budget, pacing=pacing)
        self.routers = [self.default]
        self._has_writer = settings.rubric_judge is not None
        self._own_names = _names(settings.judge) if isinstance(settings.judge, str) else []
        self._allowed: dict[str, JudgeRouter] = {}
        self._closing = AsyncExitStack()
        by_spec = {settings.judge: self.default}
        for entry in dict.fromkeys(allowed):
            alias, _, spec = (part.strip() for part in entry.rpartition("="))
            if not spec:
                raise UsageError(
                    f"{option('allow_judge')} takes SPEC or NAME=SPEC, such as gemini-2.5-flash=ollama:qwen3."
                )
            if spec not in by_spec:
                by_spec[spec] = JudgeRouter(settings_for(spec, settings), budget=budget, pacing=pacing)
                self.routers.append(by_spec[spec])
            for name in [alias] if alias else _names(spec):
                if self._allowed.setdefault(name, by_spec[spec]) is not by_spec[spec]:
                    raise UsageError(
                        f"{option('allow_judge')}: two judges go by {name!r}. Tell them apart with NAME=SPEC."
                    )

    async def __aenter__(self) -> Self:
        for router in self.routers:
            await self._closing.enter_async_context(router)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    def choose(self, judge: str | None, writer: str | None) -> Chosen:
        main = self._named(judge, self._own_names) if judge else self.default
        if writer:
            return Chosen(main, self._named(writer, self._own_names))
        return Chosen(main, self.default if self._has_writer else main)

    def generator(self, model: str) -> JudgeRouter:
        """Free text comes only from a model in the list: naming a judge does not open it to any prompt."""
        return self._named(model, [])

    def _named(self, model: str, own_names: list[str]) -> JudgeRouter:
        for name in (model, model_id(model)):
            if name in self._allowed:
                return self._allowed[name]
            if name in own_names:
                return self.default
        choices = ", ".join(dict.fromkeys([*own_names, *self._allowed])) or "none"
        raise ApiError(
            "PERMISSION_DENIED",
            f"This server does not allow the model {shorten(model, 200)!r}. It allows: {choices}. "
            f"Its operator adds one with {option('allow_judge', 'SPEC')}, or {option('allow_judge', 'NAME=SPEC')}.",
        )


def _names(spec: str) -> list[str]:
    return [name for name in (spec, spec.partition(":")[2]) if name]
