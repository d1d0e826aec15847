"""How often a vision judge scores a matching image or clip above a mismatched one.

    python -m benchmarks.accuracy.gecko [--judge SPEC] [--images 10] [--clips 4] [--seed 0]

The two of a pair are drawn alike but for one thing. The questions are supplied, so this measures the looking alone.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

import rubricate
from rubricate.core.rubric import Rubric
from rubricate.core.value import to_plain

SIDE, FRAMES = 256, 4
COLOURS = ["red", "green", "blue", "yellow", "purple", "orange"]
SHAPES = ["circle", "square", "triangle"]
COUNTS = ["one", "two", "three", "four"]
WORDS = ["OPEN", "SALE", "EXIT", "STOP", "CAFE", "PARK"]
PLACES = {"left": (50, 128), "right": (206, 128), "top": (128, 50), "bottom": (128, 206)}
CORNERS = [(70, 70), (186, 186), (186, 70), (70, 186)]


def draw(*things, word=""):
    """Each thing is (shape, colour, centre)."""
    image = Image.new("RGB", (SIDE, SIDE), "white")
    pen = ImageDraw.Draw(image)
    for shape, colour, centre in things:
        if shape == "circle":
            pen.circle(centre, 40, fill=colour)
        else:
            pen.regular_polygon((*centre, 48), 4 if shape == "square" else 3, fill=colour)
    pen.text((SIDE / 2, SIDE / 2), word, fill="black", font=ImageFont.load_default(64), anchor="mm")
    return image


def choice(rng, question, right, wrong, among):
    third = rng.choice([other for other in among if other not in (right, wrong)])
    return Rubric.of(question, choices=(right, wrong, third), expected=right)


def make_pair(kind, medium, rng):
    """A prompt, its questions, and the frames of a matching and of a mismatched response."""
    shape, other_shape = rng.sample(SHAPES, 2)
    colour, other_colour = rng.sample(COLOURS, 2)
    spot = (rng.randint(80, 176), rng.randint(80, 176))
    questions = [Rubric.of(f"Is there a {shape}?")]
    length = FRAMES if medium == "video" else 1

    def sliding(shape, colour, start=spot, end=PLACES["right"]):
        centres = [[a + (b - a) * n / (FRAMES - 1) for a, b in zip(start, end, strict=True)] for n in range(length)]
        return [draw((shape, colour, centre)) for centre in centres]

    if kind == "object":
        return f"A {shape}", questions, sliding(shape, colour), sliding(other_shape, colour)
    if kind == "colour":
        questions.append(choice(rng, f"What colour is the {shape}?", colour, other_colour, COLOURS))
        return f"A {colour} {shape}", questions, sliding(shape, colour), sliding(shape, other_colour)
    if kind == "count":
        counts = rng.sample(COUNTS, 2)
        questions.append(choice(rng, f"How many {shape}s are there?", *counts, COUNTS))
        drawn = ([draw(*((shape, colour, at) for at in CORNERS[: COUNTS.index(count) + 1]))] for count in counts)
        return f"Exactly {counts[0]} {shape}(s)", questions, *drawn
    if kind == "position":
        places = rng.sample(list(PLACES), 2)
        questions.append(choice(rng, f"In which part of the picture is the {shape}?", *places, list(PLACES)))
        return f"A {shape} at the {places[0]}", questions, *([draw((shape, colour, PLACES[at]))] for at in places)
    if kind == "text":
        words = rng.sample(WORDS, 2)
        questions = [choice(rng, "Which word is written?", *words, WORDS)]
        return f"The word {words[0]}", questions, *([draw(word=word)] for word in words)
    if kind == "negation":
        questions.append(Rubric.of(f"Is there a {other_shape}?", expected="no"))
        wanted, unwanted = (shape, colour, CORNERS[0]), (other_shape, other_colour, CORNERS[1])
        return f"A {shape} and no {other_shape}", questions, [draw(wanted)], [draw(wanted, unwanted)]
    if kind == "order":
        questions.append(choice(rng, f"What colour is the {shape} at the start?", colour, other_colour, COLOURS))
        frames = [draw((shape, (colour, other_colour)[2 * n >= FRAMES], spot)) for n in range(FRAMES)]
        return f"A {colour} {shape} turns {other_colour}", questions, frames, frames[::-1]
    start, end = rng.choice([("left", "right"), ("right", "left"), ("top", "bottom"), ("bottom", "top")])
    questions.append(choice(rng, f"Towards which side does the {shape} move?", end, start, list(PLACES)))
    frames = sliding(shape, colour, PLACES[start], PLACES[end])
    return f"A {shape} moves to the {end}", questions, frames, frames[::-1]


KINDS = {
    "image": ["object", "colour", "count", "position", "text", "negation"],
    "video": ["object", "colour", "order", "action"],
}


def save(frames, stem):
    if len(frames) == 1:
        frames[0].save(path := stem.with_suffix(".png"))
        return path
    with av.open(path := stem.with_suffix(".mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=2, width=SIDE, height=SIDE)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return path


def make_rows(medium, pairs, rng, folder):
    for kind in KINDS[medium]:
        for number in range(pairs):
            prompt, questions, *responses = make_pair(kind, medium, rng)
            for side, frames in zip(("match", "mismatch"), responses, strict=True):
                name = f"{kind}-{number}-{side}"
                yield name, prompt, questions, save(frames, folder / name)


def report(medium, scores):
    tallies = defaultdict(Counter)
    for name, score in scores.items():
        if name.endswith("-match"):
            other = scores[name.replace("-match", "-mismatch")]
            if score is None or other is None:
                outcome = "unjudged"
            else:
                outcome = "above" if score > other else "tied" if score == other else "below"
            tallies[name.split("-")[0]][outcome] += 1
    for kind, tally in [*tallies.items(), ("all", sum(tallies.values(), Counter()))]:
        cells = " | ".join(str(tally[outcome]) for outcome in ("above", "tied", "below", "unjudged"))
        print(f"| {medium} | {kind} | {tally.total()} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--judge", default="hf:HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--base-url")
    parser.add_argument("--images", type=int, default=10, help="pairs of each kind")
    parser.add_argument("--clips", type=int, default=4, help="pairs of each kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Medium | Differs in | Pairs | Match above | Tied | Match below | Unjudged |\n" + "|---" * 7 + "|")
    for medium, pairs in (("image", options.images), ("video", options.clips)):
        if not pairs:
            continue
        with tempfile.TemporaryDirectory() as folder:
            rows = [
                {"id": name, "prompt": prompt, "response": path.name, "rubric_groups": {"drawn": to_plain(questions)}}
                for name, prompt, questions, path in make_rows(medium, pairs, random.Random(options.seed), Path(folder))
            ]
            (data := Path(folder, "data.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
            started = time.process_time()
            result = rubricate.evaluate(
                data, metrics=[f"gecko_text2{medium}"], judge=options.judge, base_url=options.base_url, cache=False
            )
        report(medium, {score.id: score.score for score in result.scores})
        print(f"{(time.process_time() - started) / len(rows):.1f} s of CPU for each {medium}", file=sys.stderr)


if __name__ == "__main__":
    main()
