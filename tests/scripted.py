"""A judge whose answers a test chooses, and which keeps what it was asked."""

import re

from tools.sim_judge import Config, Instances

_CONFIG = Config(0, 0, 0, 0, 0, 0, {}, 0, 0, 0, 0, array_len=1, string="Seen.", text="", random_values=False, models=[])


class ScriptedJudge:
    """Passes everything, except that a slot whose text holds a key of `slots` gets that key's fields.

    It writes `criteria` for any prompt, quoting the user's words, and each may be a dict of fields.
    `reply` overrides whole answers.
    """

    def __init__(self, slots=None, criteria=("Answers the question.",), grade=100, reply=None):
        self.slots, self.criteria, self.grade, self.reply = slots or {}, criteria, grade, reply
        self.writing, self.judging, self.schemas = [], [], []

    @property
    def calls(self):
        return len(self.writing) + len(self.judging)

    async def __call__(self, prompt, schema):
        answer = Instances(schema, _CONFIG, None).build(schema)
        (self.judging if "c1" in answer else self.writing).append(prompt)
        self.schemas.append(schema)
        if "criteria" in answer:
            fields = [one if isinstance(one, dict) else {"description": one} for one in self.criteria]
            said = re.search(r"^<(?:prompt|user)>\n([^<].*)", prompt, re.MULTILINE)
            usual = answer["criteria"][0] | {"source": said[1][:40] if said else ""}
            answer["criteria"] = [usual | one for one in fields]
        if "grade" in answer:
            answer["grade"] = self.grade
        for slot, text in re.findall(r"^\[(c\d+)\] (.*)$", prompt, re.MULTILINE):
            for words, chosen in self.slots.items():
                if words in text and slot in answer:
                    answer[slot] |= {"verdict": chosen} if isinstance(chosen, str) else chosen
        return self.reply(prompt, answer) if self.reply else answer


def passage(prompt, words):
    """The number that a prompt gives to the passage with these words."""
    return int(re.search(rf"\[p(\d+)\][^\n]*{re.escape(words)}", prompt)[1])
