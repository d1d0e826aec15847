"""A metric gets one row as a dict: `prompt_text`, `response_text`, `context` and the data's own columns."""

from typing import Any

import rubricate


@rubricate.scale(0, 1)
def has_fact(case: dict[str, Any]) -> dict[str, object] | rubricate.NotApplicable:
    if "expected_fact" not in case:
        return rubricate.NOT_APPLICABLE
    found = case["expected_fact"].lower() in case["response_text"].lower()
    return {"score": found, "explanation": f"It {'says' if found else 'lacks'} {case['expected_fact']!r}."}


def is_brief(case: dict[str, Any]) -> bool:
    return len(case["response_text"].split()) <= 15
