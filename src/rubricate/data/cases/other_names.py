"""The names that other tools give to the inputs. They fill in only what a row lacks under our own names."""

from collections.abc import Collection, Iterable

from rubricate.core.text import column_key

_NAMES = {
    "Ragas": {"prompt": "user_input", "context": "retrieved_contexts"},
    "older Ragas": {
        "prompt": "question",
        "response": "answer",
        "context": "contexts",
        "reference": "ground_truth ground_truths",
    },
    "DeepEval": {
        "prompt": "input",
        "response": "actual_output",
        "context": "retrieval_context",
        "reference": "expected_output",
    },
    "Azure": {
        "prompt": "query inputs.query inputs.question",
        "response": "inputs.response inputs.answer outputs.response outputs.answer __outputs.answer",
        "context": "inputs.context outputs.context",
        "reference": "ground_truth inputs.ground_truth",
        "history": "chat_history",
        "tools": "tool_definitions",
    },
    "Bedrock": {"reference": "reference_response"},
    "OpenAI evals": {"prompt": "input", "response": "sample.output_text", "reference": "ideal"},
    "Inspect": {"prompt": "input", "reference": "target"},
    "Alpaca": {"prompt": "instruction input", "response": "output"},
    "": {
        "prompt": "source user_query user_question user_prompt user_message",
        "response": "completion prediction generated_answer model_answer model_output model_response",
        "reference": "expected_answer expected_response reference_answer gold_answer correct_answer",
    },
}
_KEYS = {
    tool: {column_key(name): field for field, names in fields.items() for name in names.split()}
    for tool, fields in _NAMES.items()
}
FIELD_OF = {key: field for keys in _KEYS.values() for key, field in keys.items()}

_LAST_RESORTS = ("instruction", "source")  # beside a question, they are how to answer it and where it came from
_REFERENCES = {"reference", *(key for key, field in FIELD_OF.items() if field == "reference")}
# Names with other everyday meanings count only beside one of these. A lone `answer` is often the expected one.
_ONLY_BESIDE = {
    "answer": {"contexts", "retrieved_contexts", "retrieval_context", *_REFERENCES} - {"target"},
    "target": {"input"},
}


def keys_for(field: str, keys: Iterable[str], beside: Collection[str]) -> list[str]:
    """Those of the keys that may hold the field, in a row that has the columns `beside`."""
    found = [key for key in keys if FIELD_OF.get(key) == field]
    found = [key for key in found if key not in _ONLY_BESIDE or not _ONLY_BESIDE[key].isdisjoint(beside)]
    return [key for key in found if key not in _LAST_RESORTS] or [key for key in _LAST_RESORTS if key in found][:1]


def tool_of(names: Iterable[str]) -> str:
    """The one tool that uses all these names, or nothing."""
    keys = set(map(column_key, names))
    tools = [tool for tool, known in _KEYS.items() if keys <= known.keys()]
    return tools[0] if len(tools) == 1 and len(keys) > 1 else ""
