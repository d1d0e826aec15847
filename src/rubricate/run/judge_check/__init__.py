"""Trying a judge on every kind of question, and on cases whose answers are plain."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Sequence
from itertools import chain, starmap

from msgspec.structs import replace

from rubricate.analysis.judge_fitness import JudgeCheck, ProbeResult, reasons_unfit, tally
from rubricate.analysis.rubric_quality import RubricQuality
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import QuestionKind
from rubricate.core.rubric import Rubric
from rubricate.core.score import Score
from rubricate.core.text import one_line, option, shorten
from rubricate.data.cases import read_cases
from rubricate.data.rubric_files.criteria import read_rubric_list
from rubricate.judges.providers.base import CHECK_JUDGE
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.run.judge_check.probes import GENERATIONS, IMAGE_PROBES, OTHER_PROBES, PRICED_CASES, SHORT_CASES, Probe

PATIENCE = 45.0  # seconds, after which a judge that can no longer be fit is not waited for
FIRST_REPLY_WAIT = 45.0  # seconds, unless the user has set a timeout
OUTAGE_WAIT = 10.0  # seconds; someone is waiting, and little is lost by starting again
PASS_MARK = 0.75  # written criteria may ask more of a good response than its label did

_UNUSABLE_REPLIES = ("malformed", "cut_off", "refused", "blocked")  # the judge was reached
_OUT_OF_CALLS = ("quota", "budget", "rate_limited")  # they say nothing of how it answers


async def check_judge(settings: JudgeSettings) -> JudgeCheck:
    """Raises UsageError for a judge that cannot be set up or reached."""
    if settings.dry_run or settings.batch:
        raise UsageError(f"A judge is checked with live calls. Leave out {option('dry_run')} and {option('batch')}.")
    outage_wait = OUTAGE_WAIT if settings.outage_wait is None else settings.outage_wait
    async with JudgeRouter(replace(settings, cache=False, outage_wait=outage_wait)) as router:
        unlimited = settings.timeout is not None or router.provider().in_process  # a model may have to be downloaded
        try:
            return await _Trial(router, math.inf if unlimited else FIRST_REPLY_WAIT + (settings.outage_wait or 0)).run()
        except UsageError as error:
            error.args = (str(error).replace(CHECK_JUDGE, "").strip(),)  # that advice has been taken
            raise


class _Trial:
    def __init__(self, router: JudgeRouter, first_reply_wait: float) -> None:
        self._router, self._first_reply_wait = router, first_reply_wait
        self._quality = RubricQuality()
        self._results: dict[str, ProbeResult] = {}
        self._began = time.monotonic()
        self._stages = [self._served(probes) for probes in (SHORT_CASES, PRICED_CASES, OTHER_PROBES)]
        self._probes = [probe for stage in self._stages for probe in stage]

    async def run(self) -> JudgeCheck:
        router, (short, priced, others) = self._router, self._stages
        await self._ask_all(map(self._try, short))
        self._require_reply()
        before = router.usage.cost
        await self._ask_all(map(self._try, priced))
        price = self._price(priced, before)
        generations = GENERATIONS if self._serves("generate") else {}
        await self._ask_all(chain(map(self._try, others), starmap(self._generate, generations.items())))
        answered = [one for one in self._results.values() if one.error_kind in (None, *_UNUSABLE_REPLIES)]
        if router.stopped and not self._reasons(answered):
            raise UsageError(f"The check could not be finished. {router.stopped}")
        images = [] if self._gives_up() else await asyncio.gather(*map(self._try_image, self._served(IMAGE_PROBES)))

        names = [*(probe.name for probe in self._probes), *generations]
        results = [self._results.get(name) or ProbeResult(name, "not_finished") for name in names]
        right, decided = tally(results)
        reasons = self._reasons(self._results.values())
        return JudgeCheck(
            judge=router.fingerprint,
            fit=not reasons,
            reasons=reasons,
            share_right=right / decided if decided else None,
            results=results,
            image_results=images,
            criteria_written=self._quality.written,
            criteria_unquoted=self._quality.unquoted,
            price_per_1000_rows=price,
            usage=router.usage,
            notes=router.notes(),
        )

    def _serves(self, *kinds: QuestionKind) -> bool:
        try:
            self._router.require("the check", kinds)
        except UsageError:
            return False
        return True

    def _served(self, probes: Sequence[Probe]) -> list[Probe]:
        return [one for one in probes if self._serves(*one.metric.procedure.kinds(_supplied(one)))]

    async def _ask_all(self, tries: Iterable[Coroutine[None, None, ProbeResult]]) -> None:
        waiting = set() if self._gives_up() else set(map(asyncio.create_task, tries))
        tasks = list(waiting)
        try:
            while waiting and not self._gives_up():
                done, waiting = await asyncio.wait(waiting, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    self._keep(task.result())
                self._require_sign_of_life()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _keep(self, result: ProbeResult) -> None:
        if result.error_kind in _OUT_OF_CALLS:
            raise UsageError(f"The check could not be finished. {result.reason}")
        self._results[result.name] = result

    def _reasons(self, results: Collection[ProbeResult]) -> list[str]:
        """Why these results make the judge unfit, however it does on the rest."""
        names = {one.name for one in results}
        left = sum(probe.good is not None and probe.name not in names for probe in self._probes)
        return reasons_unfit(list(results), self._quality, left)

    def _gives_up(self) -> bool:
        return time.monotonic() - self._began > PATIENCE and bool(self._reasons(self._results.values()))

    def _require_sign_of_life(self) -> None:
        router = self._router
        if (
            not (self._results or router.usage.output_tokens)
            and time.monotonic() - self._began > self._first_reply_wait
        ):
            raise UsageError(
                f"{router.fingerprint} answered no question in {self._first_reply_wait:g} s. Check its address and "
                f"its rate limit. If it is only slow, set {option('timeout')}."
            )

    def _require_reply(self) -> None:
        results = list(self._results.values())
        if all(one.error_kind and one.error_kind not in _UNUSABLE_REPLIES for one in results):
            raise UsageError(f"{self._router.fingerprint} answered no question. {results[0].reason}")

    def _price(self, priced: Sequence[Probe], before: float | None) -> float | None:
        """From what the priced cases have just cost. A judge that serves none of them runs in this process."""
        after = self._router.usage.cost
        whole = all((one := self._results.get(probe.name)) and one.outcome != "failed" for probe in priced)
        return None if before is None or after is None or not whole else 1000 * (after - before) / (len(priced) or 1)

    async def _try(self, probe: Probe) -> ProbeResult:
        metric, procedure, rubrics = probe.metric, probe.metric.procedure, _supplied(probe)
        (case,) = read_cases([probe.row])
        try:
            if rubrics is None and procedure.writes_rubrics:
                rubrics = await procedure.write_rubrics(metric, case, self._router)
                self._quality.add(rubrics)
            if probe.rubrics_only:
                return ProbeResult(probe.name, "answered")
            return _result(probe, await procedure.grade(metric, case, rubrics or (), self._router))
        except JudgeError as error:
            return _failure(probe.name, error)

    async def _try_image(self, probe: Probe) -> ProbeResult:
        try:
            return await self._try(probe)
        except UsageError as error:  # such as a missing library, or a router with no model that can see
            return ProbeResult(probe.name, "failed", one_line(str(error)))

    async def _generate(self, name: str, ask: Callable[[JudgeRouter], Awaitable[object]]) -> ProbeResult:
        try:
            await ask(self._router)
        except JudgeError as error:
            return _failure(name, error)
        return ProbeResult(name, "answered")


def _supplied(probe: Probe) -> Sequence[Rubric] | None:
    return None if probe.rubrics_only else read_rubric_list(probe.row.get("rubrics")) or None


def _failure(name: str, error: JudgeError) -> ProbeResult:
    return ProbeResult(name, "failed", one_line(str(error)), error.kind)


def _result(probe: Probe, score: Score) -> ProbeResult:
    if score.score is None:
        return ProbeResult(probe.name, "abstained", one_line(score.error or ""))
    if probe.good is None:
        return ProbeResult(probe.name, "answered")
    if (probe.metric.scale.merit(score.score) >= PASS_MARK) == probe.good:
        return ProbeResult(probe.name, "right")
    verdict = f"It gave {score.score:.2g} to a {'good' if probe.good else 'bad'} response."
    return ProbeResult(probe.name, "wrong", f"{verdict} {shorten(one_line(score.explanation or ''), 160)}")
