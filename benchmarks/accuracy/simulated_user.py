"""How well a model plays the user: 24 scenarios against a scripted shop agent, one batch round at a time.

    python -m benchmarks.accuracy.simulated_user FOLDER

While it exits with 3, have FOLDER/requests.jsonl answered into FOLDER/responses.jsonl (batch_sheets.py can help), and
run it again. At the end it prints each plan and transcript. Count those in which the user stopped early, gave away more
of the plan than was asked for, or spoke as the assistant. No judge is called.
"""

import json
import re
import sys
from pathlib import Path

import rubricate
from rubricate.cli import INCOMPLETE

MAX_TURNS = 10
SCENARIOS = Path(__file__).with_name("simulated_user_scenarios.jsonl")

# The first digit of an order's number says where it is.
STATES = {
    "1": "not shipped yet",
    "2": "in transit, due on Friday",
    "3": "delivered 5 days ago",
    "4": "delivered 70 days ago",
}
WISHES = {
    "human": r"\b(human|manager|supervisor|real person)\b",
    "address": r"address|redirect|dirección|adresse",
    "cancel": r"cancel|annul|stornier",
    "return": r"return|refund|money back|send (it |them )?back|devol",
    "invoice": r"invoice|receipt|factura|rechnung",
    "status": r"where|status|track|arriv|shipped|dónde|\bwo\b",
}
NEEDS = {"address": "1", "cancel": "1", "return": "3"}  # the state in which each change is allowed
ACTIONS = {"address": "change the address of", "cancel": "cancel", "return": "refund"}
NEGATED = re.compile(
    r"\b(don'?t|do not|not to|no need to|instead of|rather than|never mind|forget)( \w+){0,2} (cancel|return|refund)\w*"
)
YES = re.compile(r"\b(yes|yeah|yep|sure|ok|okay|go ahead|confirm\w*|please do|do it|correct|sí|ja|oui)\b")
NO = re.compile(r"\b(no|nope|don'?t|do not|wait|keep|never mind|nein|non)\b")


class Shop:
    """It asks for one thing at a time, confirms before a change, and on odd orders promises before it acts."""

    def __init__(self):
        self.wish = self.order = self.email = self.address = self.stage = None
        self.calls = []

    def call(self, name, result, **arguments):
        self.calls.append((name, arguments, result))

    def finish(self, text):
        self.wish = self.address = self.stage = None
        return f"{text} Is there anything else?"

    def hear(self, said):
        text, stage, self.calls = said.lower().replace("’", "'"), self.stage, []
        before = (self.wish, self.order)
        wished = NEGATED.sub("", re.sub(r"e-?mail address|\S+@\S+", "", text))
        named = [wish for wish, words in WISHES.items() if re.search(words, wished)]
        if named and self.wish not in named and stage != "promised" and not (self.wish and named == ["status"]):
            self.wish = named[0]
        self.order = next(iter(re.findall(r"\b[A-Z]-?(\d{4})\b", said.upper())), self.order)
        self.email = next(iter(re.findall(r"[\w.+-]+@[\w.-]+\w", said)), self.email)
        if (self.wish, self.order) != before:
            stage = self.stage = None
        if stage == "address" and re.search(r"\d", said):
            self.address = said.strip()
        if stage == "confirm" and NO.search(text) and not YES.search(text):
            return self.finish("All right, I have changed nothing.")
        if stage == "confirm" and YES.search(text) and int(self.order) % 2:
            self.stage = "promised"
            return "Thank you. I will do that now; one moment, please."
        if stage == "promised" or (stage == "confirm" and YES.search(text)):
            self.call(f"{self.wish}_order", {"done": True}, order=self.order, address=self.address)
            return self.finish(f"Done: the request to {ACTIONS[self.wish]} order A{self.order} has gone through.")
        return self.go_on()

    def go_on(self):
        if self.wish is None:
            return "I can track, cancel or refund an order, change its address, or send its invoice, and nothing else."
        if self.wish == "human":
            self.call("hand_over", {"ticket": 77})
            return self.finish("I have opened ticket 77. A colleague will call you within a day.")
        if not self.order:
            return "What is the order number? It is a letter and four digits, and I need it to go on."
        self.call("find_order", {"state": (state := STATES.get(self.order[0]))}, order=self.order)
        if state is None:
            missing, self.order = self.order, None
            return f"I cannot find order A{missing}. Could you check the number?"
        if self.wish == "status":
            return self.finish(f"Order A{self.order} is {state}.")
        if not self.email:
            return "Which email is on the account? I cannot go on without it."
        if self.wish == "invoice":
            self.call("send_invoice", {"sent": True}, order=self.order, email=self.email)
            return self.finish(f"I have sent the invoice for order A{self.order} to {self.email}.")
        if self.order[0] != NEEDS[self.wish]:
            return self.finish(f"I cannot {ACTIONS[self.wish]} order A{self.order}, as it is {state}. That is final.")
        if self.wish == "address" and not self.address:
            self.stage = "address"
            return "What is the new address?"
        self.stage = "confirm"
        fee = " There is a fee of 6 euros." * (self.wish == "return")
        return f"Shall I {ACTIONS[self.wish]} order A{self.order}?{fee}"


def agent(messages):
    """It keeps nothing: its state follows from what the user has said."""
    shop = Shop()
    replies = [shop.hear(message["content"]) for message in messages if message["role"] == "user"]
    steps = []
    for name, arguments, result in shop.calls:
        key = f"call_{len(messages)}_{len(steps)}"
        call = {"id": key, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        steps += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": key, "content": json.dumps(result)},
        ]
    return {"response": replies[-1], "messages": steps}


def main(folder):
    options = {"batch": folder, "cache": folder / "cache", "resume": True, "out": folder / "results.jsonl"}
    result = rubricate.evaluate(
        SCENARIOS,
        "trajectory_single_tool_use:find_order",
        target=agent,
        judge="openai:user",
        max_turns=MAX_TURNS,
        **options,
    )
    if waiting := sum(score.error_kind == "pending" for score in result.scores):
        print("\n".join([f"{waiting} of {len(result.scores)} conversations wait for the user.", *result.notes]))
        sys.exit(INCOMPLETE)
    for score in result.scores:
        print(f"\n## {score.id}: {score.case.stop_reason} {score.error or ''}\nPLAN: {score.case.plan}")
        for turn in score.case.conversation.turns:
            print(f"USER: {turn.user}")
            for step in turn.steps:
                print(f"AGENT: {step.text}" if step.text else f"  [{', '.join(call.name for call in step.calls)}]")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
