"""How a verdict counts when the judge marked it close, and neither votes nor a second judge settled it."""

from typing import Literal

from rubricate.core.question import Json
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.value import digest

# "lenient" counts a close failure as a pass, and "strict" counts a close pass as a failure.
Rule = Literal["as_judged", "lenient", "strict"]

# By procedure. A rule is applied to replies after they are read, so the same replies serve every rule.
RULES: dict[str, Rule] = {
    "grounding": "lenient",
    "checklist": "lenient",
    "trace_checklist": "as_judged",
    "match": "as_judged",
    "safety": "as_judged",
}


def rule_for(procedure: str | None) -> Rule:
    return RULES[procedure] if procedure else "as_judged"


def with_rule(fingerprint: str, rule: Rule) -> str:
    return fingerprint if rule == "as_judged" else digest(fingerprint, rule)


def is_doubtful(rule: Rule, slot: Json, passed: bool) -> bool:
    """Whether the slot counts the other way from how the judge leaned."""
    is_open = slot["verdict"] is not None and slot["confidence"] == "close" and not slot.get("settled")
    return is_open and rule == ("strict" if passed else "lenient")


def doubt_notes(rule: Rule, any_doubtful: bool) -> tuple[str, ...]:
    counted = "against the response was counted as a pass" if rule == "lenient" else "was counted as a failure"
    return (f"A close call {counted}, and is marked doubtful.",) if any_doubtful else ()


def read_verdict(rule: Rule, rubric: Rubric, slot: Json, yes: str = "yes") -> RubricVerdict:
    """The verdict that counts. A must-pass criterion gets no benefit of the doubt."""
    holds = None if slot["verdict"] is None else slot["verdict"] == yes
    close = slot["confidence"] == "close"
    passed = close and holds != rubric.is_penalty
    doubtful = close and is_doubtful(rule, slot, passed) and (passed or not rubric.must_pass)
    return RubricVerdict(
        rubric,
        not holds if doubtful else holds,
        f"Doubtful: the judge leaned the other way. {slot['evidence']}" if doubtful else slot["evidence"],
        close=close,
        steps=tuple(sorted(set(slot["steps"]))) if "steps" in slot else (),
        doubtful=doubtful,
    )
