"""Other tools' rows whose inputs are nested, translated into columns of our own names.

A translation gives None for a row of another shape. The row's own columns are kept beside what it gives, so content
that it does not know is not lost.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rubricate.core.json import decode_cell
from rubricate.core.text import column_key
from rubricate.core.value import digest, to_text
from rubricate.data.cases.app_errors import APP_ERROR_COLUMN
from rubricate.data.cases.cells import is_dialogue
from rubricate.data.tables.records import is_blank
from rubricate.data.traces.shapes import JsonObject, as_record, get, record_at, records_at, take, without

CANDIDATE = "candidate"  # the column for the provider or model that a row of results belongs to

_SHAREGPT_ROLES = {"gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant"}
_SHAREGPT_RESULTS = ("observation", "function_response", "tool")
_PAIR = ("user", "assistant")
_PROMPTFOO_RUN_ERROR = 2  # of `failureReason`; 1 is a failed assertion, whose row has an answer


class Export(NamedTuple):
    description: str  # completes "it was read as ..."
    translate: Callable[[JsonObject], JsonObject | None]
    marks: tuple[str, ...]  # its rows have one of these columns
    unless: tuple[str, ...] = ()  # and none of these
    left_out: tuple[str, ...] = ()  # columns that it translates whole, or that the description says are not kept
    names_candidate: bool = False

    def apply(self, row: JsonObject) -> JsonObject | None:
        if (ours := self.translate(row)) is None:
            return None
        kept = {name: cell for name, cell in row.items() if name not in self.left_out}
        taken = {name for name in kept if column_key(name) in ours and kept[name] is not ours[column_key(name)]}
        return {f"original_{name}" if name in taken else name: cell for name, cell in kept.items()} | ours


def _present(**columns: Any) -> JsonObject:
    return {name: cell for name, cell in columns.items() if cell is not None}


def _promptfoo(row: JsonObject) -> JsonObject | None:
    prompt, response = row.get("prompt"), row.get("response") or {}
    if not isinstance(prompt, dict) or "raw" not in prompt or not isinstance(response, dict):
        return None
    error = response.get("error")
    if row.get("failureReason") == _PROMPTFOO_RUN_ERROR or "output" not in response:
        error = error or row.get("error") or "promptfoo recorded no output"
    provider = row.get("provider")
    provider = (provider.get("label") or provider.get("id")) if isinstance(provider, dict) else provider
    template = row.get("promptIdx", digest(get(prompt, "label", "display"))[:6])
    variables = record_at(row, "vars") or record_at(record_at(row, "testCase"), "vars")
    return {"prompt": prompt["raw"], "response": response.get("output")} | _present(
        id=row.get("testIdx"),  # its `id` differs from run to run
        context=None if "context" in row else variables.get("context"),
        **{APP_ERROR_COLUMN: error, CANDIDATE: f"{provider or 'prompt'}#{template}"},
    )


def _inspect(row: JsonObject) -> JsonObject | None:
    if "input" not in row or "response" in row or not isinstance(row.get("messages"), list):
        return None
    attachments = record_at(row, "attachments")
    messages = [_inspect_message(_attached(message, attachments)) for message in records_at(row, "messages")]
    output, error, epoch = row.get("output"), row.get("error"), row.get("epoch")
    ours = {"output": None} if messages else {}  # it repeats the model's last message
    if not messages:
        asked = _attached(row["input"], attachments)
        messages = asked if is_dialogue(asked) else [{"role": "user", "content": asked}]
    return ours | _present(
        id=None if epoch in (None, 1) else f"{row.get('id')}#{epoch}",
        messages=messages,
        response=(output.get("completion") if isinstance(output, dict) else output) or None,
        reference=None if "reference" in row else row["target"],
        **{APP_ERROR_COLUMN: error.get("message", error) if isinstance(error, dict) else error},
    )


def _attached(value: Any, attachments: JsonObject) -> Any:
    """Inspect stores a long text or an image once, and refers to it."""
    if isinstance(value, dict):
        return {key: _attached(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_attached(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith("attachment://"):
        if (key := value.removeprefix("attachment://")) not in attachments:
            raise ValueError(f"it refers to {value[:60]}, which is not among its attachments")
        return attachments[key]
    return value


def _inspect_message(message: JsonObject) -> JsonObject:
    message = without(message, "source")  # whether it came from the dataset or the model
    if message.get("role") == "tool":
        error = message.get("error")
        said = (message.get("content"), error.get("message") if isinstance(error, dict) else error)
        failure = {"is_error": True, "content": "\n".join(to_text(one) for one in said if one)} if error else {}
        return without(message, "function", "error") | _present(name=message.get("function")) | failure
    calls = [
        {"id": call.get("id"), "function": {"name": call["function"], "arguments": call.get("arguments")}}
        if isinstance(call.get("function"), str)
        else call
        for call in records_at(message, "tool_calls")
    ]
    return message | {"tool_calls": calls} if calls else message


def _bedrock_model(row: JsonObject) -> JsonObject | None:
    record = record_at(row, "input_record")
    replies = decode_cell(get(row, "model_responses") or get(record, "model_responses"))
    if not isinstance(replies, list) or not all(isinstance(one, dict) and "response" in one for one in replies):
        return None
    ours = _present(prompt=record.get("prompt"), reference=get(record, "reference_response"))
    if len(replies) != 1:  # `--column` says which one is the response
        return ours
    return ours | {"response": replies[0]["response"]} | _present(**{CANDIDATE: get(replies[0], "model_identifier")})


def _bedrock_rag(row: JsonObject) -> JsonObject | None:
    listed = decode_cell(get(row, "conversation_turns"))
    if not (isinstance(listed, list) and listed and all(isinstance(turn, dict) for turn in listed)):
        return None
    *earlier, last = turns = [record_at(turn, "input_record") | turn for turn in listed]
    if not all(isinstance(turn.get("prompt"), dict) for turn in turns):
        return None
    history = []
    for turn in earlier:
        answer = record_at(turn, "output").get("text") or next(iter(_bedrock_references(turn)), "")
        history += [{"role": "user", "content": _bedrock_text(turn["prompt"])}, {"role": "model", "content": answer}]
    output, references = record_at(last, "output"), _bedrock_references(last)
    retrieved = record_at(output, "retrieved_passages", "retrieved_results")
    return _present(
        history=history or None,
        prompt=_bedrock_text(last["prompt"]),
        response=output.get("text"),
        reference=references[0] if len(references) == 1 else references or None,
        context=list(map(_bedrock_text, records_at(retrieved, "retrieval_results"))) if retrieved else None,
    )


def _bedrock_references(turn: JsonObject) -> list[str]:
    return list(map(_bedrock_text, records_at(turn, "reference_responses")))


def _bedrock_text(holder: JsonObject) -> str:
    content = holder.get("content")
    parts: list[Any] = content if isinstance(content, list) else [content]
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts):
        raise ValueError(f"only text is read from Bedrock's turns, and this one holds {to_text(content)[:80]}")
    return "\n".join(part["text"] for part in parts)


def _dialogue(row: JsonObject) -> JsonObject | None:
    """Azure's `conversation` and DeepEval's `turns`, whose messages may each carry passages."""
    holder = decode_cell(get(row, "conversation", "conversations", "turns"))
    messages = holder.get("messages") if isinstance(holder, dict) else holder
    if not isinstance(messages, list):
        return None
    messages = [message for turn in messages for message in _turn_messages(turn)]
    if not is_dialogue(messages):
        return None
    asked = max((index for index, message in enumerate(messages) if message.get("role") == "user"), default=0)
    passages = []
    for one in (holder, *messages[asked:]) if isinstance(holder, dict) else messages[asked:]:
        context = get(one, "retrieval_context", "context")
        context = context.get("citations", context) if isinstance(context, dict) else context
        passages += context if isinstance(context, list) else [] if is_blank(context) else [context]
    tools = get(holder, "tool_definitions", "tools") if isinstance(holder, dict) else None
    messages = [step for message in messages for step in _dialogue_steps(message)]
    return _present(messages=messages, context=passages or None, tools=tools)


def _turn_messages(turn: Any) -> list[Any]:
    """In older DeepEval, a turn is a question with its answer."""
    if not isinstance(turn, dict) or "role" in turn or not isinstance(turn.get("input"), str):
        return [turn]
    rest = without(turn, "input")
    asked, said = {"role": "user", "content": turn["input"]}, take(rest, "actual_output")
    return [asked | rest] if said is None else [asked, rest | {"role": "assistant", "content": said}]


def _golden(row: JsonObject) -> JsonObject | None:
    """DeepEval's conversational golden that has yet to be played: it has at most the user's opening."""
    turns = decode_cell(row.get("turns")) or []
    opening = turns[0] if isinstance(turns, list) and len(turns) == 1 else None
    if turns and not (isinstance(opening, dict) and opening.get("role") == "user"):
        return None
    if not isinstance(row.get("scenario"), str):
        return None
    plan = "\n\n".join(to_text(part) for part in (row["scenario"], get(row, "user_description")) if part)
    return _present(conversation_plan=plan, starting_prompt=opening.get("content") if opening else None)


def _dialogue_steps(message: JsonObject) -> list[JsonObject]:
    """DeepEval lists on an answer the calls that led to it."""
    said = without(message, "context", "retrieval_context", "retrievalContext")
    if said.get("role") == "assistant" and (calls := take(said, "tools_called")):
        return [{"role": "assistant", "tool_calls": calls}, said]
    return [said]


def _fastchat(row: JsonObject) -> JsonObject | None:
    """Its questions and its answers are lists with a text for each turn, and are usually in separate files."""
    choices = decode_cell(row.get("choices"))
    choice = choices[0] if isinstance(choices, list) and len(choices) == 1 else None
    asked, said = _turn_texts(row.get("turns")), _turn_texts(choice.get("turns") if isinstance(choice, dict) else None)
    if not asked and not said:
        return None
    turn = len(asked) - 1 if len(asked) == len(said) else 0
    references = _turn_texts(row.get("reference"))
    history = [message for pair in zip(asked[:turn], said, strict=False) for message in zip(_PAIR, pair, strict=True)]
    return _present(
        id=None if "id" in row else row["question_id"],
        history=history or None,
        prompt=asked[turn] if asked else None,
        response=said[turn] if said else None,
        reference=references[turn] if len(references) == len(asked) > 1 else None,
    )


def _turn_texts(cell: Any) -> list[Any]:
    turns = decode_cell(cell)
    if not isinstance(turns, list):
        return []
    texts = [turn.get("content") if isinstance(turn, dict) else turn for turn in turns]
    return texts if all(isinstance(text, str) for text in texts) else []


def _sharegpt(row: JsonObject) -> JsonObject | None:
    turns = decode_cell(get(row, "conversations", "conversation", "messages"))
    if not (isinstance(turns, list) and turns and all(isinstance(one, dict) and "from" in one for one in turns)):
        return None
    return {"messages": list(map(_sharegpt_message, turns))} if all("value" in one for one in turns) else None


def _sharegpt_message(turn: JsonObject) -> JsonObject:
    speaker, value = str(turn["from"]).lower(), turn["value"]
    if speaker != "function_call":
        role = "tool" if speaker in _SHAREGPT_RESULTS else _SHAREGPT_ROLES.get(speaker, speaker)
        return without(turn, "from", "value") | {"role": role, "content": value}
    calls = decode_cell(value)
    calls = [as_record(call, "a function_call") for call in (calls if isinstance(calls, list) else [calls])]
    return {"role": "assistant", "tool_calls": calls}


def _item(row: JsonObject) -> JsonObject | None:
    item, sample = row["item"], row.get("sample")
    if not isinstance(item, dict):
        return None
    output = sample.get("output_text") if isinstance(sample, dict) else None
    return {name: cell for name, cell in item.items() if name not in row} | _present(**{"sample.output_text": output})


EXPORTS = (
    Export(
        "promptfoo's results: the prompt from prompt.raw, the response from response.output, and any context from "
        "vars.context",
        _promptfoo,
        ("vars", "testCase", "gradingResult", "success"),
        names_candidate=True,
    ),
    Export(
        "an Inspect log: the conversation from messages and the reference from target. Its events are not kept",
        _inspect,
        ("target",),
        left_out=("messages", "events", "transcript", "attachments"),
    ),
    Export(
        "Bedrock's model evaluation: the response from modelResponses, where it holds just one",
        _bedrock_model,
        ("modelResponses", "inputRecord"),
        unless=("response",),
        names_candidate=True,
    ),
    Export(
        "Bedrock's RAG evaluation: the prompt, response, reference and passages from the last of conversationTurns",
        _bedrock_rag,
        ("conversationTurns",),
        unless=("prompt", "response"),
    ),
    Export(
        "DeepEval's conversational goldens: scenarios, with the conversation_plan from scenario and user_description, "
        "and the starting_prompt from the user's one turn, if there is one",
        _golden,
        ("expected_outcome", "expectedOutcome"),
        unless=("prompt", "response", "messages", "conversation_plan", "input", "question"),
        left_out=("scenario", "user_description", "userDescription"),
    ),
    Export("ShareGPT's conversations", _sharegpt, ("conversations", "conversation", "messages"), unless=("prompt",)),
    Export(
        "conversations, as Azure and DeepEval write them, with any passages of the last turn as the context",
        _dialogue,
        ("conversation", "conversations", "turns"),
        unless=("prompt", "messages"),
    ),
    Export(
        "FastChat's turns: the last, where a row has its questions and their answers, and otherwise only the first",
        _fastchat,
        ("question_id",),
        unless=("prompt", "response", "messages", "question"),
    ),
    Export(
        "OpenAI evals' items: the columns from item, and the response from sample.output_text unless item has one",
        _item,
        ("item",),
        unless=("prompt", "response", "messages"),
    ),
)
