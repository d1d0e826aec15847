"""The memory of a smolagents agent, as its steps or as the messages that it writes from them."""

from typing import Any

from rubricate.core.json import decode_cell
from rubricate.core.patterns import lazy_pattern
from rubricate.core.value import to_text
from rubricate.data.traces.chats.openai_chat import read_message
from rubricate.data.traces.chats.python_code import calls_in
from rubricate.data.traces.message import DraftCall, Message, read_role
from rubricate.data.traces.parts import add_call, add_parts
from rubricate.data.traces.shapes import JsonObject, as_record, records_at, take_record, take_text, text_at, without
from rubricate.data.traces.unread import account, shown, unknown

ROLES = ("tool-call", "tool-response")

FINAL_ANSWER = "final_answer"
NEW_TASK = "New task:\n"
INTERPRETER = "python_interpreter"
_LAST_OUTPUT = "Last output from code snippet:\n"
_OUT_OF_STEPS = "Reached max steps."
_AFTER_A_PLAN = "Now proceed and carry out this plan."
_RETRY_ADVICE = "\nNow let's retry:"
_ERROR = lazy_pattern(r"(?:Call id: .*\n)?Error:\n")
_FAILED_CALL = lazy_pattern(r"Error executing tool '(\w+)' with arguments (.*?): \w+: ")
# They repeat the memory, or hold what `tool_calls` and `observations` do.
_RESTATED = ("model_input_messages", "model_output_message", "code_action", "action_output")


def is_step(value: Any) -> bool:
    return isinstance(value, dict) and (
        ("task" in value and "task_images" in value)
        or ("model_output_message" in value and ("step_number" in value or "plan" in value))
    )


def is_memory(values: list[Any]) -> bool:
    return any(isinstance(value, dict) and (value.get("role") in ROLES or is_step(value)) for value in values)


class Memory:
    """The user sees only what is passed to `final_answer`, so the model's other text is reasoning."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._step: Message | None = None  # the step that awaits its observation
        self._calls: list[DraftCall] = []
        self._ends_in_code = False
        self._defined: set[str] = set()

    def add(self, value: Any) -> None:
        record = as_record(value, "a message")
        if is_step(record):
            self._add_step(dict(record))
        else:
            self._add_message(record)

    def _add_step(self, step: JsonObject) -> None:
        if "task" in step:
            message = Message("user")
            add_parts(message, step.pop("task"))
            self.messages.append(message)
        else:
            message = self._think(step.pop("plan", None) or step.pop("model_output", None))
            # A call that raised is only in the model's own message.
            reply = step.get("model_output_message")
            self._call(records_at(step, "tool_calls") or records_at(as_record(reply, "a reply"), "tool_calls"))
            problem = take_record(step, "error")
            error = take_text(problem, "message")
            account(message, problem, "an error")
            observed, output = take_text(step, "observations"), step.get("action_output")
            is_forced = error == _OUT_OF_STEPS and output is not None
            if is_forced:
                message.notes.append("the agent ran out of steps, and was made to answer")
            if is_forced or (step.get("is_final_answer") and INTERPRETER in (call.name for call in self._calls)):
                self._observe(observed, None, to_text(output))
            else:
                self._ends_in_code &= "is_final_answer" not in step
                self._observe(observed, error)
        if step.pop("task_images", None) or step.pop("observations_images", None):
            message.gaps.append("smolagents does not save its images in a form that can be read")
        account(message, without(step, "tool_calls", *_RESTATED), "a step")

    def _add_message(self, record: JsonObject) -> None:
        name = text_at(record, "role") or ""
        message = read_message(record, "user" if name in ROLES else read_role(name))
        text = message.text or ""
        if name == "tool-call":
            calls = decode_cell(text.removeprefix("Calling tools:\n"))
            if isinstance(calls, list):
                self._call(records_at({"calls": calls}, "calls"))
            else:
                unknown(message, "a list of tool calls", text)
        elif name == "tool-response" and (start := _ERROR.match(text)):
            self._observe(None, text[start.end() :].partition(_RETRY_ADVICE)[0])
        elif name == "tool-response":
            self._observe(text.removeprefix("Observation:\n"), None)
        elif message.role == "assistant":
            self._think(text)
        elif text != _AFTER_A_PLAN:
            message.texts = [part.removeprefix(NEW_TASK) for part in message.texts]
            self.messages.append(message)
            self._step, self._calls = None, []
            return
        self.messages.append(Message("tool", notes=message.notes, gaps=message.gaps))

    def _think(self, content: Any) -> Message:
        self._step, self._calls, self._ends_in_code = Message("assistant"), [], False
        if content:
            add_parts(self._step, {"type": "reasoning", "content": content})
        self.messages.append(self._step)
        return self._step

    def _call(self, calls: list[JsonObject]) -> None:
        step = self._step if self._step and not self._calls else self._think(None)
        for record in calls:
            add_call(step, dict(record))
        self._calls = list(step.calls)
        for call in self._calls:
            if call.name == INTERPRETER:
                call.built_in = True
                inner = calls_in(to_text(call.arguments), self._defined)
                self._ends_in_code = any(one.name == FINAL_ANSWER for one in inner)
                if tools := [one for one in inner if one.name != FINAL_ANSWER]:
                    step.calls += tools
                    step.notes.append("calls are read from the agent's code, and their results are in its output")

    def _observe(self, observed: str | None, error: str | None, answer: str | None = None) -> None:
        step, calls = self._step or self._think(None), self._calls
        if error and not calls and (failed := _FAILED_CALL.match(error)):
            step.call(failed[1], decode_cell(failed[2]), None)
            calls = step.calls
        if not calls and (observed or error):
            step.evidence("unknown_tool", observed or error).is_error = bool(error)
        if error:
            step.error = f"the agent's last step failed: {error}"
        elif answer is None and self._ends_in_code and observed and _LAST_OUTPUT in observed:
            answer = observed.rpartition(_LAST_OUTPUT)[2]
        # Parallel calls share one observation, a line each.
        text = "\n".join(filter(None, (observed, error)))
        lines = text.split("\n")
        results = list(map(decode_cell, lines)) if len(lines) == len(calls) else [decode_cell(text)] * len(calls)
        for call, result in zip(calls, results, strict=True):
            call.result, call.is_error = result, bool(error)
            call.answered = call.settled = observed is not None or error is not None
            if call.name == FINAL_ANSWER and not error:
                answer = _final_answer(step, call)
        if not error:
            step.calls = [call for call in step.calls if call.name != FINAL_ANSWER]
        if answer is not None and step.calls:
            self.messages.append(Message("assistant", [answer]))
        elif answer is not None:
            step.texts.append(answer)
        self._step, self._calls, self._ends_in_code = None, [], False


def _final_answer(step: Message, call: DraftCall) -> str:
    rest = dict(call.arguments) if isinstance(call.arguments, dict) else {"answer": call.arguments}
    answer = rest.pop("answer") if "answer" in rest else call.arguments
    if answer is not call.arguments:
        account(step, rest, "`final_answer`")
    if call.answered and str(call.result).strip() != str(decode_cell(answer)).strip():
        step.notes.append(f"`final_answer` returned other than what it was given: {shown(call.result)}")
    return to_text(answer)
