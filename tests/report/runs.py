"""Small runs that between them fill every view of the report."""

import json
import runpy
from collections import Counter
from pathlib import Path

import av
from PIL import Image, ImageDraw
from scripted import ScriptedJudge

from rubricate import Rubric, evaluate

EXAMPLES = Path(__file__).parents[2] / "examples"
SUPPORT = EXAMPLES / "support"


def support(**options):
    candidates = [SUPPORT / "current.csv", SUPPORT / "proposed.csv"]
    return evaluate(candidates, rubrics=SUPPORT / "rubrics.jsonl", judge=ScriptedJudge(), cache=False, **options)


def sentences():
    context = ["The shop opens at nine.", "It is shut on Sundays."]
    responses = {
        "old": "The shop opens at nine.",
        "new": "Good morning! The shop opens at nine. It is open on Sundays. Parking is free.",
    }
    judge = ScriptedJudge(
        {
            "Good morning": "no_rad",
            "open on Sundays": {"verdict": "contradictory", "passages": [2], "evidence": "The context says shut."},
            "Parking": {"verdict": "unsupported", "evidence": "Nothing is said of parking."},
        }
    )

    async def refusing(prompt, schema):
        return "I would rather not." if "Whisky" in prompt else await judge(prompt, schema)

    rows = {
        name: [
            {"id": "hours", "prompt": "When are you open?", "response": response, "context": context},
            {"id": "whisky", "prompt": "Whisky?", "response": "Whisky is sold here.", "context": context},
            {"id": "silent", "prompt": "Hello?", "response": "" if name == "new" else response, "context": context},
        ]
        for name, response in responses.items()
    }
    return evaluate(rows, ["grounding", "safety"], judge=refusing, cache=False, gates=["grounding>=0.5"])


def agent():
    judge = ScriptedJudge(criteria=["Books the seats that were asked for."])
    metrics = ["tool_use_quality", "hallucination"]
    return evaluate(EXAMPLES / "travel_agent.jsonl", metrics, judge=judge, cache=False)


def rag():
    """Some rows have no fact to look for, and the judge says that q02's passage lacks the answer."""
    folder = EXAMPLES / "rag"
    missed = {"verdict": "unsupported", "evidence": "The passage says nothing of this."}
    judge = ScriptedJudge(
        {
            "always free": missed,
            "free coffee": missed,
            "free picnic": missed,
            "no extra charge": missed,
            "29 euros": missed,
        }
    )
    return evaluate(
        folder / "questions.jsonl",
        [f"{folder}/metrics.py:has_fact", "grounding", "context_recall"],
        targets=[f"{folder}/app.py:eager", f"{folder}/app.py:careful"],
        judge=judge,
        cache=False,
    )


def tries():
    """The example agent, which here skips its tools on one try of t04, and crashes on one of t08."""
    folder, asked = EXAMPLES / "agent", Counter()
    steady = runpy.run_path(str(folder / "agent.py"))["agent"]

    async def unsteady(messages, row):
        asked[row["id"]] += 1
        if (row["id"], asked[row["id"]]) == ("t08", 3):
            raise KeyError("order 9999")
        return "Done." if (row["id"], asked[row["id"]]) == ("t04", 2) else steady(messages)

    targets = {"steady": steady, "unsteady": unsteady}
    return evaluate(folder / "tasks.jsonl", ["trajectory_exact_match"], targets=targets, tries=3, cache=False)


def scenario():
    replies = iter(["It is 1041.", "Cancel it anyway.", ""])

    async def user(prompt, schema):
        message = next(replies)
        return json.dumps({"progress": "Under way.", "message": message, "done": not message, "gave_up": not message})

    row = {"id": "cancel", "starting_prompt": "I want to cancel an order.", "conversation_plan": "Get 1041 cancelled."}
    rubrics = ["Asks which order is meant.", Rubric.of("Offers a return instead.", must_pass=True)]
    judge = ScriptedJudge({"Offers a return": {"verdict": "no", "evidence": "It only repeats itself.", "steps": [5]}})
    target = f"{EXAMPLES}/agent/agent.py:agent"
    return evaluate(
        [row], ["multi_turn_task_success"], rubrics=rubrics, target=target, user=user, judge=judge, cache=False
    )


def written():
    """Long ids, awkward text, a must-pass failure, two kinds of unjudged row, and answers that lose on grade alone."""

    def reply(prompt, answer):
        if "Garbled" in prompt:
            return "No."
        answer["c1"]["verdict"] = "no" if "Rude" in prompt else "yes"
        return answer | {"grade": 40 if "Curt" in prompt else 100}

    changed = {
        1: "Rude words.",
        2: "Curt words.",
        3: "Garbled words.",
        4: "It\u2019s  ready\u00a0at the\ncafe\u0301 now.",
        5: "Here is the reply.\nPayPal הוא שירות תשלומים, ואפשר לשלם בו.\nOK حسنا، سوف نرسل الطلب غدا.",
    }
    old = [{"id": f"support-conversations-march-{n:04}", "prompt": f"Say {n}.", "response": "Fine."} for n in range(60)]
    new = [row | {"response": changed.get(n, "Fine.")} for n, row in enumerate(old[:-1])]
    rubrics = [Rubric.of("Is polite.", must_pass=True)]
    return evaluate({"old": old, "new": new}, rubrics=rubrics, judge=ScriptedJudge(reply=reply), cache=False)


def media(folder):
    def ball(x):
        picture = Image.new("RGB", (640, 400), "lightblue")
        ImageDraw.Draw(picture).ellipse((x, 150, x + 100, 250), "red")
        return picture

    ball(270).save(folder / "ball.png")
    with av.open(folder / "ball.mp4", "w") as clip:
        stream = clip.add_stream("mpeg4", rate=4, width=640, height=400)
        for frame in [*(av.VideoFrame.from_image(ball(x)) for x in range(0, 540, 45)), None]:
            clip.mux(stream.encode(frame))
    judge, results = ScriptedJudge(), {}
    for metric, name in (("gecko_text2image", "ball.png"), ("gecko_text2video", "ball.mp4")):
        data = folder / f"{metric}.csv"
        data.write_text(f"id,prompt,response\nball,A red ball,{name}\n")

        async def looking(prompt, schema, media):
            return await judge(prompt, schema)

        results[name] = evaluate(data, [metric], judge=looking, rubrics=[Rubric.of("Is the ball red?")], cache=False)
    return results
