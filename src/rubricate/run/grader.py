"""Grading one row: every candidate on every metric, with one rubric for candidates that had the same prompt."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.question import Answer, Exchange, Judge, Question
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Fingerprint, Score
from rubricate.core.sentences import split_sentences
from rubricate.core.value import digest
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.metrics.procedures.verdicts import score_verdicts
from rubricate.run.plan import Plan
from rubricate.run.rows import Row

_SET_UP_DIFFERS = "The candidates' instructions or tools differ, so the rubrics come from the part that they share."


class Grader:
    def __init__(self, plan: Plan, judge: Judge, judge_name: str) -> None:
        self._plan, self._judge, self._judge_name = plan, judge, judge_name

    async def grade(self, row: Row) -> list[Score]:
        """Scores by candidate, then by metric. Only a UsageError, which ends the run, is raised."""
        peers = _group_peers(row)
        return await together(
            [self._score(row, name, metric, peers[name]) for name in row.cases for metric in self._plan.metrics]
        )

    async def write_rubrics(self, row: Row, metric: Metric) -> tuple[Rubric, ...]:
        """Just the first step, for the first candidate that has the row. Raises JudgeError."""
        peers = next(iter(_group_peers(row).values()))
        if peers.cases[0].conversation.gaps:
            raise JudgeError("bad_input", explain_gaps(peers.cases[0]))
        return await metric.procedure.write_rubrics(metric, peers.common_ground, self._judge)

    async def _score(self, row: Row, candidate: str, metric: Metric, peers: "_Peers") -> Score:
        case = row.cases[candidate]
        recorder = _Recorder(self._judge, self._judge_name)
        rubrics: tuple[Rubric, ...] | None = None
        notes: list[str] = []
        try:
            if case is None:
                score = _unanswered(metric, None, "The candidate's data lacks this row.")
            elif case.app_error:
                raise JudgeError("app_error", case.app_error)
            elif case.conversation.gaps:
                raise JudgeError("bad_input", explain_gaps(case))
            else:
                rubrics = peers.supplied(self._plan, metric)
                if metric.procedure.is_silent(metric, case):
                    score = _unanswered(metric, rubrics, "The response is empty.")
                else:
                    notes = _input_notes(metric, case)
                    if rubrics is None and metric.procedure.writes_rubrics:
                        if self._plan.book:
                            notes.append("The rubric file has nothing for this row, so its rubrics were written anew.")
                        if peers.common_ground is not peers.cases[0]:
                            notes.append(_SET_UP_DIFFERS)
                        rubrics = await metric.procedure.write_rubrics(metric, peers.common_ground, recorder)
                    score = await metric.procedure.grade(metric, case, rubrics or (), recorder)
        except JudgeError as error:
            score = Score(status="failed", error=str(error), error_kind=error.kind)

        score.id, score.candidate, score.metric, score.scale = row.id, candidate, metric.full_name, metric.scale
        score.case, score.prompt_key = case, (case or peers.cases[0]).prompt_key
        score.notes += tuple(notes)
        score.exchanges = recorder.exchanges()
        score.fingerprint = Fingerprint(
            judge=self._judge_name if score.exchanges else None,
            prompts=self._plan.prompts[metric.full_name],
            # Weights and ids are left out: they change no verdict.
            rubrics=digest([(r.description, r.check, r.choices, r.expected) for r in rubrics]) if rubrics else None,
        )
        return score


class _Peers:
    """The cases of one row that had the same request. What they share is worked out once for all of them."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self._supplied: dict[str, tuple[Rubric, ...] | None] = {}

    def supplied(self, plan: Plan, metric: Metric) -> tuple[Rubric, ...] | None:
        if (name := metric.full_name) not in self._supplied:
            found = (plan.supplied(metric, case) for case in self.cases if not case.conversation.gaps)
            self._supplied[name] = next(filter(None, found), None)
        return self._supplied[name]

    @cached_property
    def common_ground(self) -> Case:
        return _common_ground(self.cases)


def _group_peers(row: Row) -> dict[str, _Peers]:
    """By candidate. One that lacks the row goes with the first that has it."""
    groups: defaultdict[str, _Peers] = defaultdict(_Peers)
    keys = {name: case.request_key for name, case in row.cases.items() if case}
    for name, case in row.cases.items():
        if case:
            groups[keys[name]].cases.append(case)
    first = next(iter(keys.values()))
    return {name: groups[keys.get(name, first)] for name in row.cases}


class _Recorder:
    """Keeps the exchanges of one score, in the order they were asked."""

    def __init__(self, judge: Judge, judge_name: str) -> None:
        self._judge, self._judge_name = judge, judge_name
        self._asked: list[tuple[Exchange, ...]] = []

    async def ask(self, question: Question) -> Answer:
        place = len(self._asked)
        self._asked.append(())
        try:
            answer = await self._judge.ask(question)
        except JudgeError as error:
            if error.reply is not None:
                self._asked[place] = (Exchange(self._judge_name, question.task, error.reply, question.material),)
            raise
        self._asked[place] = answer.exchanges
        return answer

    def exchanges(self) -> tuple[Exchange, ...]:
        kept, material = [], None
        for exchange in (one for asked in self._asked for one in asked):
            kept.append(replace(exchange, material=None) if exchange.material == material else exchange)
            material = exchange.material
        return tuple(kept)


def explain_gaps(case: Case) -> str:
    return f"The trace is not whole, so it was not graded: {'; '.join(case.conversation.gaps)}"


def _unanswered(metric: Metric, rubrics: Sequence[Rubric] | None, reason: str) -> Score:
    """The candidate's own failure counts against it. Leaving the row out would raise its mean."""
    score = score_verdicts([RubricVerdict(rubric, False, reason) for rubric in rubrics]) if rubrics else Score()
    score.score, score.grade, score.no_response = metric.scale.worst, 0.0, True
    score.explanation = metric.procedure.explain_silence(reason)
    score.notes = (f"{reason} It has the worst score.",)
    return score


def _input_notes(metric: Metric, case: Case) -> list[str]:
    if case.prompt is None and not case.turn.media and metric.version:
        return ["The row has no prompt, so the response was judged without one."]
    if "history" in metric.needs and not case.history:
        return ["The row has no history, so it was judged as a first turn."]
    return []


def _common_ground(peers: Sequence[Case]) -> Case:
    """What the rubric writer sees: only the configuration that all candidates share, so that it favours none."""
    first, *others = (case.conversation for case in peers)
    if all((c.system, c.tools, c.agents) == (first.system, first.tools, first.agents) for c in others):
        return peers[0]
    theirs = [set(split_sentences(c.system or "")) for c in others]
    their_tools = [{tool.name for tool in c.tools or ()} for c in others]
    shared = replace(
        first,
        system="\n".join(s for s in split_sentences(first.system or "") if all(s in one for one in theirs)) or None,
        tools=tuple(t for t in first.tools or () if all(t.name in names for names in their_tools)) or None,
        agents=tuple(agent for agent in first.agents if all(agent in c.agents for c in others)),
    )
    return replace(peers[0], conversation=shared)
