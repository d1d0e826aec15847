"""The reasoning that a model writes before its answer, between markers of its own."""

import re
from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Step
from rubricate.core.json import decode_structure

_ASSISTANT = r"(?:<\|start\|>assistant)?"
# Patterns of what opens it and what closes it.
_MARKERS = (
    ("<think>", "</think>"),  # DeepSeek, Qwen, GLM, Kimi K2, Phi, Nemotron and most others
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),  # MiniMax
    ("<longcat_think>", "</longcat_think>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    ("<unused94>thought", "<unused95>"),  # MedGemma
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (
        rf"{_ASSISTANT}<\|channel\|>(?:analysis|commentary)<\|message\|>",  # gpt-oss
        rf"(?:<\|end\|>\s?)?{_ASSISTANT}<\|channel\|>final ?(?:<\|constrain\|>\w{{1,20}})?<\|message\|>",
    ),
    (r"\Aanalysis(?=[A-Z])", "assistantfinal"),  # gpt-oss, decoded without its special tokens
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),  # EXAONE
    ("<reasoning>", "</reasoning>"),
)
# An answer in XML may have such an element of its own.
_PLAIN_WORDS = ("<thinking>", "<thought>", "<reasoning>")
# What some of those models then put around the answer.
_WRAPPERS = (
    ("<answer>", "</answer>"),
    ("<response>", "</response>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("", "<|return|>"),
    ("", "<|end|>"),
)

OPENS = "|".join(opens for opens, _ in _MARKERS)
CLOSES = "|".join(closes for _, closes in _MARKERS)

_TALK = r" (?:is|are|was|and|or|tags?|tokens?|blocks?|marks|markers?|opens|starts|begins|closes|ends)\b"
_GAP = r"\s*+"
_compiled = cache(re.compile)


def text_step(text: str) -> Step:
    """The step of a model that wrote just this. A marker that the text only mentions, or shows in code, stays."""
    if not ("<" in text or "THINK]" in text or "◁" in text or text.startswith("analysis")):
        return Step(text)
    thoughts, position = [], 0
    while block := _block_at(text, position) or (None if position else _unopened_block(text)):
        thought, position = block
        thoughts.append(thought.strip())
    if not position:
        return Step(text)
    reasoning = "\n\n".join(filter(None, thoughts)) or None
    start, answer, end = _unwrapped(text[position:].lstrip())
    opening = _compiled(f"{_GAP}({OPENS})").match(text)
    closing = _compiled(rf"(?:{CLOSES})\Z").search(text, 0, position)
    before = (opening[1] if opening else "", "(reasoning left out)" if reasoning else "", closing[0] if closing else "")
    return Step(answer, reasoning=reasoning, markers=(f"{''.join(before)}\n{start}", end))


def with_named_markers(case: Case, rules: Iterable[str | None], *, or_request: bool = True) -> Case:
    """The case with a step's markers put back where the rules or the request name one, and so may be about them."""
    turns = case.conversation.turns
    if not any(step.markers for turn in turns for step in turn.steps):
        return case
    conversation = case.conversation
    request = [conversation.system, *(one.instruction for one in conversation.agents), *(one.user for one in turns)]
    named = "\n".join(filter(None, [*rules, *(request if or_request else ())]))

    def restored(step: Step) -> Step:
        if not step.markers or not step.text:
            return step
        before, after = step.markers
        words = _compiled(r"[<\[◁]\W?([\w:]+)").findall(before)
        if not any(re.search(rf"[<\[◁]\W?{word}\b|\b{word}\W+tags?\b", named, re.IGNORECASE) for word in words):
            return step
        return replace(step, text=f"{before}{step.text}{after}", markers=None)

    turns = tuple(replace(turn, steps=tuple(map(restored, turn.steps))) for turn in turns)
    return replace(case, conversation=replace(conversation, turns=turns))


def _block_at(text: str, position: int) -> tuple[str, int] | None:
    """The reasoning that opens here, and where it ends."""
    if not _compiled(f"{_GAP}(?:{OPENS})").match(text, position):
        return None
    for opens, closes in _MARKERS:
        if not (opening := _compiled(f"{_GAP}{opens}(?!{_TALK})").match(text, position)):
            continue
        closing = _compiled(closes).search(text, opening.end())
        if opens in _PLAIN_WORDS and (not closing or _compiled(rf"{_GAP}\Z").match(text, closing.end())):
            return None
        if not closing:  # the model was cut off, unless this is the subject of a sentence
            is_mention = _compiled(rf" [a-z]|[,.:;]|{_GAP}\Z").match(text, opening.end()) and text[-1] != "\n"
            return None if is_mention else (text[opening.end() :], len(text))
        thought = text[opening.end() : closing.start()]
        is_subject = thought.strip() and _compiled(_TALK).match(text, closing.end())
        return None if is_subject else (thought, closing.end())
    return None


def _unopened_block(text: str) -> tuple[str, int] | None:
    """Many chat templates write the opening marker themselves, so that the reply has only the closing one."""
    for opens, closes in _MARKERS:
        if opens in _PLAIN_WORDS or not (closing := _compiled(closes).search(text)):
            continue
        before = text[: closing.start()]
        line = before.rpartition("\n")[2]
        in_code = before.count("```") % 2 or before.count("~~~") % 2 or line.replace("```", "").count("`") % 2
        # In a mention, words or a quotation mark lead up to the marker.
        is_led_to = before.rstrip().endswith(":") or _compiled(r"""(?:[^.!?。] |\s["'“‘(]|\*\*)\Z""").search(line[-2:])
        is_mention = is_led_to or _compiled(_TALK).match(text, closing.end()) or text.strip() == closing[0]
        if in_code or is_mention or _compiled(opens).search(before) or decode_structure(text) is not text:
            return None
        return before, closing.end()
    return None


def _unwrapped(answer: str) -> tuple[str, str, str]:
    """The wrapper's start, what is inside it, and its end."""
    trimmed = answer.rstrip()
    for start, end in _WRAPPERS:
        if trimmed.startswith(start) and trimmed.endswith(end) and trimmed.count(end) == 1:
            return start, trimmed[len(start) : -len(end)].strip(), end
    return "", answer, ""
