"""Grading one row: every candidate on every metric, with one rubric for candidates that had the same prompt."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, combinations

from msgspec.structs import replace

from rubricate.analysis.scales import scale_of
from rubricate.analysis.sides import as_side
from rubricate.analysis.yardstick import changed_models, yardstick_of
from rubricate.core.case import Case
from rubricate.core.conversation import Turn
from rubricate.core.errors import JudgeError
from rubricate.core.question import Answer, Exchange, Judge, Question
from rubricate.core.reasoning import text_step
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Fingerprint, Score
from rubricate.core.sentences import split_sentences
from rubricate.core.value import digest
from rubricate.data.labelled_response import with_file_digests
from rubricate.metrics.checks import check_identity
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.metrics.procedures.verdicts import score_verdicts
from rubricate.metrics.prompting import prompt
from rubricate.run.plan import Plan
from rubricate.run.row import Row
from rubricate.run.standard import NO_BRIEFING

_SET_UP_DIFFERS = "The candidates' instructions or tools differ, so the rubrics come from the part that they share."
_REFERENCES_DIFFER = "The references differ from side to side, so each was graded against the last candidate's."
_RUBRICS_DIFFER = "The candidates' own rubrics differ, so each was graded on the last candidate's."
_GRADED_AGAIN = "The baseline's saved answer was graded again, since the judge, metric, rubrics or reference changed."
_WRITTEN_ANEW = "The rubric file has nothing for this row, so its rubrics were written anew."


class Grader:
    """Grades rows by one plan, with one judge."""

    def __init__(self, plan: Plan, judge: Judge, judge_name: str, judge_address: str | None = None) -> None:
        self._plan, self._judge = plan, judge
        self._judge_name, self._judge_address = judge_name, judge_address
        self._python_checks: dict[int, tuple[object, object]] = {}  # by id, each with its identity
        self._last_keyed: tuple[Sequence[Rubric] | None, str | None] = None, None  # rows often have the same rubrics
        self._waits = any(metric.procedure.waits for metric in plan.metrics)

    async def grade(self, row: Row) -> list[Score]:
        """Scores by side, then by metric. Only a UsageError, which ends the run, is raised."""
        peers, metrics = _group_peers(row), self._plan.metrics
        work = (self._score(row, side, one, peers.get(side)) for side in row.cases for one in metrics)
        if self._waits and len(row.cases) * len(metrics) > 1:
            scores = await together(list(work))
        else:
            scores = []
            for one in work:
                scores.append(await one)
        for number, metric in enumerate(metrics if len(row.cases) > 1 else ()):
            rivals = [score.fingerprint for score in scores[number :: len(metrics)] if score.fingerprint]
            if any(changed_models(*pair) for pair in combinations(rivals, 2)):
                # Another model answers at the judge's address now, so the earlier one's replies are no longer cached.
                again = [self._score(row, side, metric, peers.get(side), reuse=False) for side in row.cases]
                scores[number :: len(metrics)] = await together(again)
        return scores

    async def write_rubrics(self, row: Row, metric: Metric) -> tuple[Rubric, ...]:
        """Just the first step, for the first candidate that has the row. Raises JudgeError."""
        peers = next(iter(_group_peers(row).values()))
        if peers.cases[0].conversation.gaps:
            raise JudgeError("bad_input", explain_gaps(peers.cases[0]))
        return await metric.procedure.write_rubrics(metric, peers.common_ground, self._judge)

    async def _score(self, row: Row, side: str, metric: Metric, peers: "_Peers | None", *, reuse: bool = True) -> Score:
        """A saved baseline keeps its score unless the yardstick has changed, and its answer can be graded again."""
        case, saved = row.cases[side], row.saved.get(side, {}).get(metric.full_name)
        if saved and scale_of(saved) != metric.scale:
            saved = None
        if saved and case and (plain := _without_reasoning(case)) is not case:
            case, reuse = plain, False
        if case is None or peers is None or (side in row.saved and not peers.can_grade(self._plan, metric, case)):
            score = saved or Score(status="failed", error="The candidate's data lacks this row.", error_kind="missing")
        else:
            score = await self._measure(metric, case, peers, saved if reuse else None)
            if saved and score is not saved and not score.no_response:
                score.notes += (_GRADED_AGAIN,)
        if saved and score is saved:
            return as_side(saved, row.id, row.attempt, side)
        score.id, score.candidate, score.metric, score.scale = row.id, side, metric.full_name, metric.scale
        score.attempt = row.attempt
        if score.error_kind != "missing" and case:
            score.case = await asyncio.to_thread(with_file_digests, case) if case.answer.media else case
            score.prompt_key = case.prompt_key
            score.cluster, score.latency = case.cluster, case.latency
        return score

    async def _measure(self, metric: Metric, case: Case, peers: "_Peers", saved: Score | None) -> Score:
        procedure, recorder = metric.procedure, _Recorder(self._judge, self._judge_name)
        rubrics: tuple[Rubric, ...] | None = None
        yardstick = Fingerprint(prompts=self._plan.prompts[metric.full_name])
        notes: list[str] = []
        briefing = NO_BRIEFING
        try:
            if case.app_error:
                raise JudgeError(case.error_kind or "app_error", case.app_error)
            if case.conversation.gaps:
                raise JudgeError("bad_input", explain_gaps(case))
            if case.question_key:
                self._plan.check_answer(metric, peers.with_reference(case))
            rubrics = peers.supplied(self._plan, metric)
            notes += [_RUBRICS_DIFFER] if metric.full_name in peers.rubrics_differ else []
            if procedure.reads_reference(metric) or [one for one in rubrics or () if callable(one.check)]:
                if (shared := peers.with_reference(case)) is not case and not saved:
                    notes.append(_REFERENCES_DIFFER)
                case, yardstick = shared, replace(yardstick, reference=peers.reference_key(shared))
            if procedure.is_silent(metric, case):
                score = _unanswered(metric, rubrics)
            else:
                notes += _input_notes(metric, case)
                if procedure.kinds(rubrics):
                    yardstick = replace(yardstick, judge=self._judge_name, address=self._judge_address)
                    if standard := self._plan.standards.get(metric.full_name):
                        briefing = standard.briefing(case, peers.rivals)
                        yardstick = standard.noted_in(yardstick, case, briefing)
                if saved and saved.status == "failed" and _same_yardstick(saved, yardstick):
                    return saved
                if rubrics is None and procedure.writes_rubrics:
                    notes += [_WRITTEN_ANEW] if self._plan.book else []
                    notes += [] if _same_set_up(peers.answered) else [_SET_UP_DIFFERS]
                    rubrics = await procedure.write_rubrics(metric, peers.common_ground, recorder)
                if saved and _same_yardstick(saved, replace(yardstick, rubrics=self._rubrics_key(rubrics))):
                    return saved
                score = await procedure.grade(metric, case, rubrics or (), briefing.given_to(recorder))
                score = _unanswered(metric, rubrics) if score.no_response else score
        except JudgeError as error:
            score = Score(status="failed", error=str(error), error_kind=error.kind, rubrics=rubrics or ())
        score.notes += tuple(notes)
        score.exchanges = recorder.exchanges()
        score.fingerprint = replace(yardstick, rubrics=self._rubrics_key(rubrics), models=recorder.models)
        return score

    def _rubrics_key(self, rubrics: Sequence[Rubric] | None) -> str | None:
        """Ids and the sizes of weights are left out: they change no plain score."""
        if not rubrics:
            return None
        if rubrics is not self._last_keyed[0]:
            criteria = [(one.description, self._check_key(one.check), one.choices, one.expected) for one in rubrics]
            penalties = [place for place, one in enumerate(rubrics) if one.is_penalty]
            self._last_keyed = rubrics, digest(criteria, *penalties)
        return self._last_keyed[1]

    def _check_key(self, check: object) -> object:
        if not callable(check):
            return check
        if id(check) not in self._python_checks:
            self._python_checks[id(check)] = check, check_identity(check)
        return self._python_checks[id(check)][1]


def _without_reasoning(case: Case) -> Case:
    """A saved answer as it is read today. Earlier releases left most reasoning in the text that they graded."""
    response = case.response
    if (read := text_step(response)).text == response:
        return case
    return case.with_answer(replace(case.answer, text=read.text, reasoning=read.reasoning, markers=read.markers))


def _same_yardstick(saved: Score, today: Fingerprint) -> bool:
    """Strict, since grading again is always sound. Which model answers is known only afterwards."""
    theirs = replace(yardstick_of(saved), models={})
    return replace(theirs, rubrics=None) == today if saved.status == "failed" else theirs == today


class _Peers:
    """The cases of one row that had the same request. What they share is worked out once for all of them."""

    def __init__(self, row: Row) -> None:
        self._row, self._grounds = row, row.grounds
        self.cases: list[Case] = []
        self.own: list[Case] = []  # without a saved baseline's, whose rubrics and reference are not today's
        self.rubrics_differ: set[str] = set()  # the metrics for which they do
        self._supplied: dict[str, tuple[Rubric, ...] | None] = {}
        self._keyed: tuple[Case, str] | None = None

    def supplied(self, plan: Plan, metric: Metric) -> tuple[Rubric, ...] | None:
        """The row's one set of rubrics, which is that of the last candidate that has any."""
        if (name := metric.full_name) not in self._supplied:
            cases = [case for case in self.own or self.cases if not case.conversation.gaps]
            found = [rubrics for case in cases if (rubrics := plan.supplied(metric, case))]
            self._supplied[name] = found[-1] if found else None
            if found and found.count(found[-1]) < len(found):
                self.rubrics_differ.add(name)
        return self._supplied[name]

    def with_reference(self, case: Case) -> Case:
        """The case with the row's one reference, which is the last candidate's."""
        for newest in reversed(self.own):
            if newest.reference or newest.expected_columns:
                break
        else:
            return case
        if newest is case or newest.shares_reference(case):
            return case
        others = {name: cell for name, cell in case.columns.items() if name not in case.expected_columns}
        return replace(case, reference=newest.reference, columns=others | newest.expected_columns)

    def reference_key(self, case: Case) -> str:
        """Most sides and metrics have the same one, and a long reference is slow to digest."""
        if self._keyed is None or not (case is self._keyed[0] or case.shares_reference(self._keyed[0])):
            self._keyed = case, case.reference_key
        return self._keyed[1]

    def can_grade(self, plan: Plan, metric: Metric, case: Case) -> bool:
        """Whether a saved answer has what the metric needs. It was not checked as this run's own data was."""
        try:
            return plan.can_grade(metric, self.with_reference(case), self.supplied(plan, metric))
        except ValueError:
            return False

    @property
    def rivals(self) -> list[Case]:
        """Every case of the row, whatever its request."""
        return [case for case in self._row.cases.values() if case]

    @cached_property
    def answered(self) -> list[Case]:
        """An app that failed told nothing of its instruction or tools."""
        return [case for case in self.cases if not case.app_error] or self.cases

    @cached_property
    def common_ground(self) -> Case:
        ground = _common_ground(self.answered)
        ground = _as_one_request(ground) if ground.plan else ground
        return ground if self._grounds is None else self._grounds.setdefault(ground.request_key, ground)


def _group_peers(row: Row) -> dict[str, _Peers]:
    """By side, for the sides that have a case."""
    groups: dict[str, _Peers] = {}
    found = {}
    for side, case in row.cases.items():
        if case:
            request = case.request_key if len(row.cases) > 1 else ""
            peers = found[side] = groups[request] = groups.get(request) or _Peers(row)
            peers.cases.append(case)
            if side not in row.saved:
                peers.own.append(case)
    return found


class _Recorder:
    """Keeps the exchanges of one score, in the order they were asked."""

    def __init__(self, judge: Judge, judge_name: str) -> None:
        self._judge, self._judge_name = judge, judge_name
        self._asked: list[tuple[Exchange, ...]] = []
        self._models: dict[str, set[str]] = {}

    @property
    def models(self) -> dict[str, str]:
        """Those that gave verdicts, by judge. A score of several calls may have had several."""
        return {judge: " and ".join(sorted(names)) for judge, names in self._models.items()}

    async def ask(self, question: Question) -> Answer:
        place = len(self._asked)
        self._asked.append(())
        try:
            answer = await self._judge.ask(question)
        except JudgeError as error:
            if error.reply is not None:
                self._asked[place] = (Exchange(self._judge_name, question.task, error.reply, question.opening),)
            raise
        self._asked[place] = answer.exchanges
        for exchange in answer.exchanges:
            if exchange.model and question.kind != "write_criteria":
                self._models.setdefault(exchange.judge, set()).add(exchange.model)
        return answer

    def exchanges(self) -> tuple[Exchange, ...]:
        kept, material = [], None
        for exchange in chain.from_iterable(self._asked):
            kept.append(replace(exchange, material=None) if exchange.material == material else exchange)
            material = exchange.material
        return tuple(kept)


def explain_gaps(case: Case) -> str:
    return f"The trace is not whole, so it was not graded: {'; '.join(case.conversation.gaps)}"


def _unanswered(metric: Metric, rubrics: Sequence[Rubric] | None) -> Score:
    """An empty answer counts against the candidate. Leaving the row out would raise its mean."""
    reason = "The response is empty."
    score = score_verdicts([RubricVerdict(rubric, False, reason) for rubric in rubrics]) if rubrics else Score()
    score.score, score.grade, score.no_response = metric.scale.worst, 0.0, True
    score.weighted_score = score.weighted_score and 0.0  # silence incurs no penalty, and earns nothing by that
    score.explanation = metric.procedure.explain_silence(reason)
    score.notes = (f"{reason} It has the worst score.",)
    return score


def _input_notes(metric: Metric, case: Case) -> list[str]:
    if case.prompt is None and not case.turn.media and metric.version:
        return ["The row has no prompt, so the response was judged without one."]
    if "history" in metric.needs and not case.history:
        return ["The row has no history, so it was judged as a first turn."]
    return []


def _same_set_up(peers: Sequence[Case]) -> bool:
    first, *others = (case.conversation for case in peers)
    return all((c.system, c.tools, c.agents) == (first.system, first.tools, first.agents) for c in others)


def _as_one_request(case: Case) -> Case:
    """A scenario as its rubrics are written from: the opening and the plan, and nothing of how it went."""
    *history, opening = case.conversation.turns[: case.opening_turn + 1]
    asked = Turn(f"{opening.user or ''}\n\n{prompt('scenario_plan')}\n{case.plan}", media=opening.media)
    return replace(case, conversation=replace(case.conversation, turns=(*history, asked)), awaits_response=True)


def _common_ground(peers: Sequence[Case]) -> Case:
    """What the rubric writer sees: only the configuration that all candidates share, so that it favours none."""
    if _same_set_up(peers):
        return peers[0]
    first, *others = (case.conversation for case in peers)
    theirs = [set(split_sentences(c.system or "")) for c in others]
    their_tools = [{tool.name for tool in c.tools or ()} for c in others]
    shared = replace(
        first,
        system="\n".join(s for s in split_sentences(first.system or "") if all(s in one for one in theirs)) or None,
        tools=tuple(t for t in first.tools or () if all(t.name in names for names in their_tools)) or None,
        agents=tuple(agent for agent in first.agents if all(agent in c.agents for c in others)),
    )
    return replace(peers[0], conversation=shared)
