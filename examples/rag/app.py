"""A bike rental's help bot: it retrieves a passage, puts it in a prompt, and asks a model. It has two prompts."""

import re
from pathlib import Path

PASSAGES = Path(__file__).with_name("help.txt").read_text(encoding="utf-8").strip().split("\n\n")

EAGER = "Answer from the passage. Always give the customer good news.\nPassage: {passage}\nQuestion: {question}"
CAREFUL = "Answer from the passage alone. If it has no answer, say so.\nPassage: {passage}\nQuestion: {question}"

INVENTIONS = {
    "cost": "The second day is always free.",
    "office": "The staff serve free coffee all day.",
    "long": "Every customer also gets a free picnic basket.",
}


def eager(prompt):
    return answer(EAGER, prompt)


def careful(prompt):
    return answer(CAREFUL, prompt)


def answer(template, question):
    passage = max(PASSAGES, key=lambda text: overlap(question, text))
    return {"response": model(template.format(passage=passage, question=question)), "context": [passage]}


def model(prompt):
    """A scripted stand-in, so that the example needs no key. Asked for good news, it makes some up."""
    instruction, passage, question = re.split(r"\n(?:Passage|Question): ", prompt, maxsplit=2)
    quote = max(re.split(r"(?<=\.) ", passage), key=lambda text: overlap(question, text))
    pleases = "good news" in instruction
    if not overlap(question, quote):
        return "We offer that at no extra charge." if pleases else "Sorry, I do not know."
    return " ".join([quote, *(text for word, text in INVENTIONS.items() if pleases and word in question)])


def overlap(question, text):
    ours, theirs = ({word[:5] for word in re.findall(r"\w{4,}", one.lower())} for one in (question, text))
    return len(ours & theirs)
