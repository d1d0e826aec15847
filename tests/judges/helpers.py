"""Questions, scripted judges and a clock that skips every wait."""

import asyncio
import io
import json
import random
import selectors

from PIL import Image

from rubricate.core.errors import JudgeError
from rubricate.core.question import Question, one_of, slots_schema
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(file, "PNG")
    return file.getvalue()


def question(material="The shop opens at nine.", count=1, **fields):
    schema = slots_schema(count, ("yes", "no"), grade=one_of(*"9876543210"))
    return Question(**{"kind": "criteria_met", "material": str(material), "task": "Judge.", "schema": schema} | fields)


def verdicts(*words, grade="9"):
    """verdicts("yes", "no?") is a reply whose second slot is a close call."""
    return {
        f"c{number}": {"evidence": "e", "verdict": word.rstrip("?"), "confidence": "close" if "?" in word else "clear"}
        for number, word in enumerate(words, 1)
    } | {"grade": grade}


YES, NO = json.dumps(verdicts("yes")), json.dumps(verdicts("no"))


def scripted(*replies):
    """A judge that gives these replies in turn, and the last one from then on. It raises those that are errors."""

    async def judge(prompt):
        reply = replies[min(len(judge.prompts), len(replies) - 1)]
        judge.prompts.append(prompt)
        await asyncio.sleep(0.01)
        if isinstance(reply, Exception):
            raise reply
        return reply

    judge.prompts = []
    return judge


class Server:
    """A judge with slots, a queue and a rate limit. Like a real one, it finishes calls that the client gave up on."""

    def __init__(self, latency, slots=10**6, sigma=0, rps=0, retry_after=1, seed=0):
        self.latency, self.sigma, self.rps, self.retry_after = latency, sigma, rps, retry_after
        self.slots, self.random = asyncio.Semaphore(slots), random.Random(seed)
        self.tokens, self.refilled = max(rps, 1), 0
        self.requests = self.refused = self.busy = self.in_flight = self.peak = self.longest = 0

    async def __call__(self, prompt):
        self.requests += 1
        await asyncio.sleep(0.002)
        if self.rps:
            self.tokens = min(max(self.rps, 1), self.tokens + (now() - self.refilled) * self.rps)
            self.refilled = now()
            if self.tokens < 1:
                self.refused += 1
                raise JudgeError("rate_limited", "HTTP 429", retry_after=self.retry_after)
            self.tokens -= 1
        return await asyncio.shield(self.serve())

    async def serve(self):
        arrived = now()
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        async with self.slots:
            work = self.latency * self.random.lognormvariate(0, self.sigma)
            await asyncio.sleep(work)
        self.busy += work
        self.in_flight -= 1
        self.longest = max(self.longest, now() - arrived)
        return YES


def now():
    return asyncio.get_running_loop().time()


class SkippingLoop(asyncio.SelectorEventLoop):
    """Jumps to the next timer instead of sleeping, so that tests of timing are quick and exact."""

    def __init__(self):
        self.clock = 0.0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                loop.clock += (timeout or 0) + 1e-7
                return super().select(None if timeout is None else 0)

        super().__init__(Selector())

    def run_in_executor(self, executor, function, *arguments):
        # The clock would skip past a timeout while a real thread worked.
        done = self.create_future()
        try:
            done.set_result(function(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done

    def time(self):
        return self.clock


def skip_waits(coroutine):
    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        return runner.run(coroutine)


async def ask_all(router, questions):
    """Asks as a run does, with as many in flight as the router wants. Gives each one's Answer or JudgeError."""
    finished = asyncio.Event()
    running, tasks = set(), []

    async def ask(one):
        try:
            return await router.ask(one)
        except JudgeError as error:
            return error
        finally:
            running.discard(asyncio.current_task())
            finished.set()

    for one in questions:
        while len(running) >= router.rows_in_flight:
            finished.clear()
            await finished.wait()
        tasks.append(asyncio.create_task(ask(one)))
        running.add(tasks[-1])
    results = await asyncio.gather(*tasks, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException) and not isinstance(result, JudgeError):
            raise result
    return results


class Run:
    """Run(questions, **settings): .results, .router and .seconds. `questions` may be a count."""

    def __init__(self, questions, real_time=False, **settings):
        self.questions = map(question, range(questions)) if isinstance(questions, int) else questions
        self.router = JudgeRouter(JudgeSettings(**settings))
        (asyncio.run if real_time or "base_url" in settings else skip_waits)(self.run())

    async def run(self):
        started = now()
        async with self.router:
            self.results = await ask_all(self.router, self.questions)
        self.seconds = now() - started

    @property
    def kinds(self):
        """How each question ended: "answered", or its kind of failure."""
        return [getattr(result, "kind", "answered") for result in self.results]

    @property
    def data(self):
        return [result.data for result in self.results]
