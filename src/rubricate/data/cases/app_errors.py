"""Rows on which the app under test failed, so that they hold no answer to judge."""

from collections.abc import Mapping
from typing import Any

from rubricate.core.json import decode_cell
from rubricate.core.value import to_text

APP_ERROR_COLUMN = "inference_error"

_NO_ERROR = {"", "false", "0", "0.0", "none", "null", "nan"}  # as tables spell an empty or false cell

# Google's run_inference writes a failure as the response {"error": "..."}. Since a real answer may have that shape
# too, only the openings that its SDK itself writes count.
_GOOGLE_FAILURES = (
    "Empty response text",
    "Failed on attempt ",
    "Failed to create a new session: ",
    "Failed to extract contents for prompt at index ",
    "Failed to generate content after ",
    "Failed to get agent run results after ",
    "Failed to get all required agent engine inputs: ",
    "Failed to parse agent run response ",
    "Generate content unsuccessful after retries: ",
    "Inference task failed: ",
    "Invalid LiteLLM response format",
    "LiteLLM response missing ",
    "LiteLLM task failed: ",
    "Multi-turn agent run with user simulation failed: ",
    "Prompt blocked after retries",
    "Unexpected response type from ",
    "litellm.",  # how LiteLLM's exceptions print
)


def read_app_error(fields: Mapping[str, Any]) -> str | None:
    """Why the row has no answer, if it says so."""
    if (cell := fields.get(APP_ERROR_COLUMN)) and (text := to_text(cell).strip()).lower() not in _NO_ERROR:
        return text
    response = fields.get("response")
    if isinstance(response, str) and response.startswith('{"error"'):
        response = decode_cell(response)
    error = response.get("error") if isinstance(response, dict) else None
    return error if isinstance(error, str) and error.startswith(_GOOGLE_FAILURES) else None
