"""Rebuilds one conversation from its spans.

Each model span repeats the history so far, so only what is new in it is taken. In each trace one line of model calls,
the lead, talks to the user. The others belong to sub-agents and helpers, whose prompts are not the user's words.
"""

from collections import deque
from collections.abc import Hashable
from itertools import pairwise

import msgspec

from rubricate.core.case import Case
from rubricate.core.conversation import Agent
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.message import DraftCall, Message, empty_answer
from rubricate.data.traces.spans import outcome
from rubricate.data.traces.spans.activity import NOT_RECORDED, Activity, enclosing_run

_DROPPED = "a span lost some of its messages; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"


def message_key(message: Message) -> list[Hashable]:
    """What stays the same when a message is sent again as history, which may drop its thoughts or split it."""
    atoms: list[Hashable] = [("result", result.id or result.name) for result in message.results]
    if text := (message.text or "").strip():
        atoms.append((message.role, text))
    return atoms + [("call", call.id, call.name, _arguments(call)) for call in message.calls if not call.built_in]


def _arguments(call: DraftCall) -> bytes:
    return msgspec.json.encode(call.arguments, order="sorted")


def _keys(messages: list[Message]) -> list[Hashable]:
    return [atom for message in messages for atom in message_key(message)]


def _same_speaker(one: Activity, other: Activity) -> bool:
    return (one.agent, one.in_tool) == (other.agent, other.in_tool) and (
        one.system == other.system or other.lost_inputs or bool(one.tools and one.tools == other.tools)
    )


def _answers(activity: Activity) -> bool:
    return any((last.texts or last.media) and not last.calls for last in activity.outputs[-1:])


class Stitcher:
    def __init__(self) -> None:
        self.builder = Builder()
        self._history: list[Hashable] = []  # the lead's last input and output
        self._said: set[Hashable] = set()
        self._asked: set[Hashable] = set()  # in this trace
        self._delivered: set[str] = set()  # ids of calls whose result has been read
        self._unrun: dict[Hashable, deque[DraftCall]] = {}  # calls that no tool span has claimed
        self._run: set[int] = set()
        self._spoken = False
        self._unrecorded: list[DraftCall] = []
        self._last_calls: list[DraftCall] = []  # of the lead's last reply
        self._lead_depth = 0

    def read(self, traces: list[list[Activity]], name: str) -> Case:
        retried = self._retried([a for trace in traces for a in trace if a.kind in ("model", "tool")])
        for trace in traces:
            self._read_trace([activity for activity in trace if id(activity) not in retried])
        if not self._spoken and not self.builder.gaps:
            self.builder.gap("the spans hold no model call")
        if any(not call.answered for call in self._unrecorded):
            self.builder.gap("a tool ran, but its result was not recorded, or was cut short")
        return self.builder.case(id=name)

    def _retried(self, activities: list[Activity]) -> set[int]:
        retried = set()
        for first, second in pairwise(activities):
            if not (first.kind == second.kind == "model" and first.inputs and _same_speaker(first, second)):
                continue
            again = first.span.trace == second.span.trace or not first.outputs or len(first.inputs) > 1
            if again and len(first.inputs) == len(second.inputs) and _keys(first.inputs) == _keys(second.inputs):
                retried.add(id(first))
                self.builder.note("a model call was repeated with the same input; the last attempt is kept")
        return retried

    def _read_trace(self, trace: list[Activity]) -> None:
        builder = self.builder
        self._asked = set()
        models = [activity for activity in trace if activity.kind == "model"]
        outer = enclosing_run(trace)
        lead = self._lead(models, outer) if models else outer
        outcome.report_unread(builder, trace, lead)
        if lead:
            self._spoken = True
            builder.instruct(None if builder.system else lead.system)
            self._add_inputs(lead, leads=True)
        elif any(a.kind == "agent" for a in trace) and not any(a.gaps or a.unread for a in trace):
            self._spoken = True
            builder.gap(NOT_RECORDED)
        answered, last = False, lead
        for activity in trace:
            builder.gaps.update(dict.fromkeys(activity.gaps))
            if activity.call:
                self._add_run(activity, activity.call)
            elif activity.kind == "agent" and activity.tools:
                builder.declare(activity.tools)
            elif activity.kind == "model" and lead:
                leads = activity is lead or self._follows(lead, activity)
                if activity is not lead:
                    self._add_inputs(activity, leads)
                # A helper's text is no answer, and nor is what a sub-agent adds once the lead has answered.
                aside = not leads and (activity.agent == lead.agent or (answered and activity.depth > lead.depth))
                self._add_outputs(activity, leads, aside)
                if leads:
                    answered, last = _answers(activity), activity
                elif activity.depth <= lead.depth and not aside and not activity.in_tool and activity.outputs:
                    answered, last = _answers(activity), activity  # the next agent of a pipeline
        if not models and outer:
            self._add_outputs(outer, leads=True, aside=False)
            answered = _answers(outer)
        self._finish(trace, last, answered)

    def _finish(self, trace: list[Activity], last: Activity | None, answered: bool) -> None:
        """Ends a run as the spans around its last model call say that it ended."""
        around = outcome.spans_around(last, trace) if last else [a for a in trace if a.kind == "agent"]
        if not around:
            return
        if error := outcome.run_error(around, answered):
            self.builder.add(msgspec.structs.replace(empty_answer(error), error=error))
            return
        runs = (a for a in reversed(around[1:]) if a.kind in ("agent", "other") and (a.outputs or a.unread))
        run = next(runs, None)
        if run is None or not _answers(run):
            if run and run.unread and not answered:
                self.builder.gap(outcome.not_understood(run))
            elif around[0].rewritten and not answered:
                self.builder.gap("the agent's final answer was not recorded; export the span of its run too")
        elif not answered:  # a structured answer, or one that a tool or the agent's code gave
            self._add(msgspec.structs.replace(run.outputs[-1], agent=around[0].agent))
        elif self._said.isdisjoint(_keys(run.outputs)):
            self.builder.note(f"the span {run.span.name!r} returned other text than the model's, which is graded")

    def _lead(self, models: list[Activity], outer: Activity | None) -> Activity:
        """The first call of the speaker most likely to be talking to the user."""
        top = min(model.depth for model in models)
        firsts: dict[Hashable, Activity] = {}
        answer = set(_keys(outer.outputs)) if outer else set()
        answerers = set()
        written: set[Hashable] = set()
        for model in models:
            speaker = (model.agent, model.system)
            retells = model.rewritten and any(first.rewritten for first in firsts.values())
            if model.depth == top and not retells and (not firsts or written.isdisjoint(_keys(model.inputs))):
                firsts.setdefault(speaker, model)
            output = _keys(model.outputs)
            written.update(output)
            if not answer.isdisjoint(output):
                answerers.add(speaker)
        candidates = list(firsts.values())
        if len({model.agent for model in candidates}) > 1:
            candidates = [model for model in candidates if model.agent == candidates[0].agent]
        return max(
            reversed(candidates),
            key=lambda model: (
                (model.agent, model.system) in answerers,
                bool(model.system) and model.system in self.builder.system,
                not self._said.isdisjoint(_keys(model.inputs)),
                bool(model.tools),
            ),
        )

    def _follows(self, lead: Activity, model: Activity) -> bool:
        if _same_speaker(lead, model):
            return True
        # After a hand-off another agent carries on the same history, with no new prompt.
        handed_over = bool(model.inputs and model.inputs[-1].results) and not model.in_tool
        return handed_over and bool(self._history) and _keys(model.inputs)[: len(self._history)] == self._history

    def _unread(self, model: Activity, leads: bool) -> list[Message]:
        if model.rewritten and (self._asked or not leads):
            return self._unread_retold(model.inputs) if model.inputs and model.depth == self._lead_depth else []
        keys = [message_key(message) for message in model.inputs]
        extends = leads and self._history and not model.rewritten
        if extends and [a for key in keys for a in key][: len(self._history)] == self._history:
            count = 0
            for index, key in enumerate(keys):
                count += len(key)
                if count >= len(self._history):
                    return model.inputs[index + 1 :]
        # The history was shortened or rewritten: go on from the last reply in it that is already known.
        for index in reversed(range(len(keys))):
            if model.inputs[index].role == "assistant" and not self._said.isdisjoint(keys[index]):
                return model.inputs[index + 1 :]
        if model.lost_inputs or model.span.dropped:
            self.builder.gap(_DROPPED)
        return [m for m, key in zip(model.inputs, keys, strict=True) if not key or not self._asked.issuperset(key)]

    def _unread_retold(self, history: list[Message]) -> list[Message]:
        """Only the end of a retold history is new: the next prompt, or one observation for the whole last step."""
        last = history[-1]
        if last.role == "user" and last.texts:
            return [one for one in history[-2:-1] if one.texts and self._said.isdisjoint(message_key(one))] + [last]
        for call in self._last_calls:
            if last.calls and not call.answered:  # it had no tool span
                told = next((one for one in last.calls if one.name == call.name), last.calls[0])
                call.result, call.is_error, call.answered = told.result, told.is_error, told.answered
        return []

    def _add_inputs(self, model: Activity, leads: bool) -> None:
        if leads and not model.inputs and not model.system and not (model.gaps or model.unread):
            self.builder.gap(_DROPPED if model.span.dropped else NOT_RECORDED)
        for message in self._unread(model, leads):
            results = [result for result in message.results if result.id not in self._delivered]
            self._delivered.update(result.id for result in results if result.id)
            if leads and not (message.results and not message.texts and not message.media):
                self._add(msgspec.structs.replace(message, results=results))
                if message.role == "user":
                    self._asked.update(message_key(message))
            elif results:
                self.builder.add(Message("tool", results=results, gaps=message.gaps))

    def _add_outputs(self, model: Activity, leads: bool, aside: bool) -> None:
        builder = self.builder
        if model.tools is not None:
            builder.declare(model.tools)
        if model.agent and model.agent not in builder.agents:
            builder.agents[model.agent] = Agent(
                model.agent, model.system, None, tuple(t.name for t in model.tools or ())
            )
        if leads:
            self._history = _keys(model.inputs + model.outputs)
            self._lead_depth = model.depth
            self._last_calls = [call for message in model.outputs for call in message.calls]
            if not (model.outputs or model.span.error or model.gaps or model.unread):
                builder.gap(_DROPPED if model.span.dropped else NOT_RECORDED)
        for message in model.outputs:
            self._said.update(message_key(message))
            message = msgspec.structs.replace(message, agent=model.agent or message.agent, fragment=True)
            if aside and message.texts:
                builder.note("text from a model call that did not answer the user is kept as reasoning")
                message.thoughts, message.texts = [*message.thoughts, message.text or ""], []
            self._add(message)
        builder.add(Message("tool"))  # ends the step

    def _add(self, message: Message) -> None:
        if message.role == "assistant":
            self._said.update(message_key(message))
        fresh: dict[Hashable, deque[DraftCall]] = {}
        for call in message.calls:
            self._delivered.discard(call.id or "")
            for key in (call.id, (call.name, _arguments(call)), (call.name,)):
                fresh.setdefault(key, deque()).append(call)
        for name, calls in fresh.items():
            waiting = self._unrun.setdefault(name, deque())
            while waiting and waiting[0].answered:
                waiting.popleft()
            waiting += calls
        self.builder.add(message)

    def _add_run(self, activity: Activity, run: DraftCall) -> None:
        """A tool span adds its status to the call, and its result unless a later message shows what the model saw."""
        self.builder.passages.update(dict.fromkeys(activity.passages))
        call = None if run.built_in else self._claim(run)
        if call is None:
            call = run
            call.built_in |= activity.in_tool  # a tool's own inner work, which no model asked for
            self.builder.add(Message("assistant", calls=[call], agent=activity.agent))
        error = activity.span.error
        call.is_error |= error is not None or run.is_error
        if not call.settled and (run.answered or error):
            call.result, call.answered = run.result if run.answered else {"error": error}, True
        call.settled |= run.built_in
        if not call.answered and not call.built_in:
            self._unrecorded.append(call)

    def _claim(self, run: DraftCall) -> DraftCall | None:
        for key in (*([run.id] if run.id else []), (run.name, _arguments(run)), (run.name,)):
            waiting = self._unrun.get(key)
            while waiting:
                call = waiting.popleft()
                if id(call) not in self._run:
                    self._run.add(id(call))
                    return call
        return None
