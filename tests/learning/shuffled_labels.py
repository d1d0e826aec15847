"""How often `learn` calls a gain proved on labels that mean nothing: `python -m tests.learning.shuffled_labels N`."""

import random
import re
import sys
import tempfile
from pathlib import Path

import rubricate

# Rows, answers to a prompt, and the share of passes.
DESIGNS = [(20, 1, 0.5), (60, 1, 0.5), (60, 1, 0.85), (60, 4, 0.5)]


def noisy_judge(seed):
    """Each guide gives it another strictness. It often sides with the precedents, and errs alike on one prompt."""

    async def judge(prompt, schema):
        rng = random.Random(f"{seed}{prompt}")
        if schema is None:
            return f"Strictness {rng.random():.3f}."
        strictness = float(found[1]) if (found := re.search(r"Strictness (\d\.\d+)", prompt)) else 0.5
        chance = (
            1 - strictness + random.Random(f"{seed}{strictness}{re.search(r'Question .*', prompt)[0]}").random()
        ) / 2
        if precedents := re.findall(r'"label":"(\w+)"', prompt):
            chance = (chance + precedents.count("pass") / len(precedents)) / 2
        verdict = "yes" if rng.random() < chance else "no"
        return {"c1": {"evidence": "Seen.", "verdict": verdict, "confidence": "clear"}, "grade": 50}

    return judge


def trial(seed, count, answers, share):
    rows = [{"id": f"r{n}", "prompt": f"Question {n // answers}?", "response": f"Answer {n}."} for n in range(count)]
    words = ["pass" if n < share * count else "fail" for n in range(count)]
    random.Random(seed).shuffle(words)
    labels = [{"id": row["id"], "label": word} for row, word in zip(rows, words, strict=True)]
    options = {"judge": noisy_judge(seed), "judge_name": "noisy", "cache": False}
    result = rubricate.evaluate(rows, "general_quality", rubrics=["Is good."], **options)
    with tempfile.TemporaryDirectory() as folder:
        return rubricate.learn(result, labels, out=Path(folder, "standard.yaml"), **options).standards[0]


if __name__ == "__main__":
    for design in DESIGNS:
        found = [trial(seed, *design) for seed in range(int(sys.argv[1]))]
        proved, kept = (sum(getattr(one, name) for one in found) / len(found) for name in ("proved", "kept"))
        gain = sum(one.after - one.before for one in found) / len(found)
        print(f"{design}: proved {proved:.1%}, kept {kept:.1%}, mean gain {gain:+.3f}", flush=True)
