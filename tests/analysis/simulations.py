"""Seeded simulations for the docs. Run this file for intervals, or with `decisions TRIALS` for decisions."""

import math
import random
import sys
from collections import Counter
from functools import cache, partial
from statistics import fmean

from msgspec.structs import replace

from rubricate.analysis.calibrate import calibrate
from rubricate.analysis.gates import parse_gate
from rubricate.analysis.sides import Sides
from rubricate.analysis.summary import SummaryBuilder
from rubricate.core.score import Scale, Score

SCALE = Scale()
CASES = [(rows, criteria, shared) for rows in (30, 300) for criteria in (1, 5) for shared in (1, 3)]


def summary_of(*runs):
    """The runs' rows are in one order, so they need no join."""
    names = [str(number) for number in range(len(runs))]
    builder = SummaryBuilder(Sides.of(names), {"m": SCALE}, ())
    for row in zip(*runs, strict=True):
        builder.add([replace(score, candidate=name) for name, score in zip(names, row, strict=True)])
    return builder.finish()


def summarise(scores):
    return summary_of(scores).summary_metrics


def compare(baseline, candidate):
    return summary_of(baseline, candidate).comparisons


@cache
def population(criteria, shared, ease=(4, 1.5)):
    """Prompts of varied difficulty, each with `shared` rows from a baseline, its equal, and a worse candidate."""
    rng = random.Random(0)

    def rows(chance):
        return [sum(rng.random() < chance for _ in range(criteria)) / criteria for _ in range(shared)]

    chances = (rng.betavariate(*ease) for _ in range(4000))
    prompts = [(rows(chance), rows(chance), rows(0.85 * chance)) for chance in chances]
    prompts += [(equal, baseline, worse) for baseline, equal, worse in prompts]  # makes the first two exactly equal
    return prompts, [fmean(fmean(prompt[side]) for prompt in prompts) for side in range(3)]


def run(prompts, side):
    return [
        Score(id=f"{number}/{repeat}", metric="m", score=value, scale=SCALE, prompt_key=str(number))
        for number, prompt in enumerate(prompts)
        for repeat, value in enumerate(prompt[side])
    ]


def samples(rows, criteria, shared, trials, **options):
    prompts, means = population(criteria, shared, **options)
    rng = random.Random(1)
    return ((rng.choices(prompts, k=rows // shared), means) for _ in range(trials))


def mean_coverage(*case, **options):
    found = ((summarise(run(sample, 0))[0], means) for sample, means in samples(*case, **options))
    return fmean(one.ci_low <= means[0] <= one.ci_high for one, means in found)


def difference_coverage(*case, **options):
    found = ((compare(run(sample, 0), run(sample, 2))[0], means) for sample, means in samples(*case, **options))
    return fmean(one.ci_low <= means[2] - means[0] <= one.ci_high for one, means in found)


def false_alarms(*case, **options):
    found = (compare(run(sample, 0), run(sample, 1))[0] for sample, _ in samples(*case, **options))
    return fmean(one.decision != "cannot_tell" for one in found)


def lenient_judge(rows, labelled, trials):
    """How often the judge's interval, and the corrected one, cover a true rate of 0.7. It passes 60% of failures."""
    rng, plain, corrected = random.Random(1), [], []
    for _ in range(trials):
        truth = [rng.random() < 0.7 for _ in range(rows)]
        scores = [
            Score(id=str(row), metric="m", score=float(rng.random() < (0.98 if good else 0.6)), scale=SCALE)
            for row, good in enumerate(truth)
        ]
        (one,) = calibrate(scores, [{"id": row, "label": int(truth[row])} for row in rng.sample(range(rows), labelled)])
        (summary,) = summarise(scores)
        plain.append(summary.ci_low <= 0.7 <= summary.ci_high)
        corrected.append(one.corrected_mean is not None and one.ci_low <= 0.7 <= one.ci_high)
    return fmean(plain), fmean(corrected)


def fitted_mark_gain(labelled, skill, trials):
    """How far the reported balanced accuracy lies above the truth, on average, for a judge of five criteria."""
    chance, gains = random.Random(0), []
    met = {1: 0.7 + skill, 0: 0.7 - skill}  # the chance that it finds a criterion met, by the row's label
    for _ in range(trials):
        truth = [number % 3 > 0 for number in range(labelled)]
        values = [sum(chance.random() < met[one] for _ in range(5)) / 5 for one in truth]
        rows = [Score(id=str(number), metric="judged", score=value) for number, value in enumerate(values)]
        (found,) = calibrate(rows, [{"id": number, "label": int(one)} for number, one in enumerate(truth)])
        counts = [count for count in range(6) if count / 5 >= found.pass_mark]
        passes = {one: sum(math.comb(5, n) * p**n * (1 - p) ** (5 - n) for n in counts) for one, p in met.items()}
        gains.append(found.balanced_accuracy - (passes[1] + 1 - passes[0]) / 2)
    return sum(gains) / trials


def varied_prompts(rng, change, criteria):
    """One row's two scores. Its difficulty is shared, and the weaker side's chance is scaled down to give `change`."""
    chance, mean = rng.betavariate(4, 1.5), 4 / 5.5
    chances = (chance * (1 - max(loss, 0) / mean) for loss in (change, -change))
    return [sum(rng.random() < one for _ in range(criteria)) / criteria for one in chances]


def coin_flips(rng, change):
    """One row's two scores, which share nothing, so that pairing them gains nothing."""
    return [float(rng.random() < 0.5 + shift / 2) for shift in (-change, change)]


NOISE = {
    "varied, 0 or 1": partial(varied_prompts, criteria=1),
    "varied, fractional": partial(varied_prompts, criteria=5),
    "coin flips": coin_flips,
}
GAIN, GAIN_AND_LOSS = (0.3, 0, 0, 0, 0), (0.3, -0.2, 0, 0, 0)


def decision_rates(noise, changes, trials, gates=()):
    """How often each decision is made on 100 rows. `changes` holds the true difference on each metric."""
    rng, counts = random.Random(1), Counter()
    metrics, sides = [f"m{number}" for number in range(len(changes))], ["baseline", "candidate"]
    for _ in range(trials):
        builder = SummaryBuilder(Sides.of(sides), dict.fromkeys(metrics, SCALE), (), map(parse_gate, gates))
        for row in map(str, range(100)):
            builder.add(
                [
                    Score(id=row, candidate=side, metric=metric, score=value, scale=SCALE)
                    for metric, change in zip(metrics, changes, strict=True)
                    for side, value in zip(sides, NOISE[noise](rng, change), strict=True)
                ]
            )
        counts[builder.finish().decisions[0].decision] += 1
    return {verdict: counts[verdict] / trials for verdict in ("ship", "dont_ship", "cannot_tell")}


def print_decisions(trials):
    equal = [(0,) * metrics for metrics in (1, 5, 12)]
    cases = [(changes, ()) for changes in (GAIN, GAIN_AND_LOSS, *equal)] + [((0,), ("not worse",))]
    for changes, gates in cases:
        for noise in NOISE:
            rates = decision_rates(noise, changes, trials, gates)
            print(noise, changes, *gates, *(f"{verdict} {rate:.1%}" for verdict, rate in rates.items()), flush=True)


def print_intervals():
    for labelled in (12, 30, 100):
        gains = [f"{fitted_mark_gain(labelled, skill, 2000):.3f}" for skill in (0, 0.1, 0.2)]
        print(f"{labelled} labels: a fitted mark flatters a useless, a weak and a fair judge by", *gains)
    print("rows, criteria, rows a prompt: mean covered, difference covered, equal called different")
    for title, ease in (("Mean 0.73", (4, 1.5)), ("Mean 0.9, with rare hard prompts", (0.9, 0.1))):
        print(title)
        for case in CASES:
            rates = (rate(*case, 2000, ease=ease) for rate in (mean_coverage, difference_coverage, false_alarms))
            print(case, *(f"{rate:.1%}" for rate in rates), flush=True)
    print("rows, labels: judge's interval covered, corrected interval covered")
    for case in ((300, 30), (300, 100)):
        print(case, *(f"{rate:.1%}" for rate in lenient_judge(*case, 2000)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["decisions"]:
        print_decisions(trials=int(sys.argv[2]))
    else:
        print_intervals()
