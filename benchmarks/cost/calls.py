"""Judge calls and tokens for one row on each of the 17 managed metrics, on the simulator.

python -m benchmarks.cost.calls
"""

import json
import tempfile
from pathlib import Path

import av
from PIL import Image

import rubricate
from rubricate.metrics.managed import MANAGED
from tools.simulator import Simulator

GOOGLE_CALLS = 111  # as its documentation gives them
EXAMPLES = Path(__file__).parents[2] / "examples"
HISTORY = [{"role": "user", "content": "I bought a kettle."}, {"role": "assistant", "content": "How can I help?"}]


def first_row(name):
    return json.loads((EXAMPLES / name).read_text(encoding="utf-8").splitlines()[0])


def draw(folder):
    picture = Image.new("RGB", (64, 64), "red")
    picture.save(folder / "red.png")
    with av.open(folder / "red.mp4", "w") as clip:
        stream = clip.add_stream("mpeg4", rate=4, width=64, height=64)
        for frame in [av.VideoFrame.from_image(picture) for _ in range(8)] + [None]:
            clip.mux(stream.encode(frame))


def jobs(folder):
    """Each metric once, on a row that suits it."""
    chat = first_row("support_answers.jsonl")
    names = list(dict.fromkeys(metric.name for metric in MANAGED))
    yield "3 single-turn adaptive", names[:3], chat
    yield "2 multi-turn adaptive", names[3:5], chat | {"history": HISTORY}
    yield "grounding, safety, match", names[5:8], chat
    yield "reference free", names[8:9], chat | {"rubrics": ["Gives the number of days.", "Is polite."]}
    yield "6 agent metrics", names[9:15], first_row("travel_agent.jsonl")
    yield "Gecko, image", names[15:16], {"prompt": "A red square", "response": str(folder / "red.png")}
    yield "Gecko, video", names[16:], {"prompt": "A red square", "response": str(folder / "red.mp4")}


def main():
    totals = [0, 0, 0]
    print(f"{'':26}{'calls':>6}{'tokens in':>11}{'tokens out':>12}")
    with (
        Simulator("--array-len", 5, "--string", "Criterion {i} holds.") as judge,
        tempfile.TemporaryDirectory() as name,
    ):
        draw(Path(name))
        for label, metrics, row in jobs(Path(name)):
            result = rubricate.evaluate([row], metrics, cache=False, allow_media=(name,), **judge.options)
            assert all(score.status == "scored" for score in result.scores), result.findings.problems
            spent = (result.usage.calls, result.usage.input_tokens, result.usage.output_tokens)
            totals = [total + part for total, part in zip(totals, spent, strict=True)]
            print(f"{label:26}{spent[0]:6}{spent[1]:11,}{spent[2]:12,}")
        assert judge.stats()["requests"] == totals[0]
    print(f"{'all 17':26}{totals[0]:6}{totals[1]:11,}{totals[2]:12,}    Google: {GOOGLE_CALLS} calls")


if __name__ == "__main__":
    main()
