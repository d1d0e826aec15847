"""Two metrics that need no judge. For a model that words its own answers, use `grounding` instead."""

import re

import rubricate


def has_fact(case) -> bool | rubricate.NotApplicable:
    if "expected_fact" not in case:
        return rubricate.NOT_APPLICABLE
    return case["expected_fact"] in case["response_text"]


@rubricate.scale(0, 1)
def quotes_context(case):
    sentences = re.split(r"(?<=\.) ", case["response_text"])
    invented = [one for one in sentences if one not in case["context"] and not one.startswith("Sorry")]
    return {"score": not invented, "explanation": f"Not in the context: {invented[0]}" if invented else None}
