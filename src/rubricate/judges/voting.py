"""Several opinions on one question, merged slot by slot."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from rubricate.core.question import Answer, Json, Question, slots
from rubricate.judges.schemas import slot_count

Ask = Callable[[Question, int], Awaitable[Answer]]  # given the vote's number


def _has_score(question: Question) -> bool:
    score = question.schema["properties"].get("score", {}) if question.schema else {}
    if "enum" in score:
        return all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", str(option)) for option in score["enum"])
    return score.get("type") in ("integer", "number")


def vote_range(question: Question, votes: int) -> tuple[int, int]:
    """The fewest and the most calls that a vote on this question takes."""
    if votes > 1 and question.kind not in ("write_criteria", "generate"):
        if slot_count(question.schema):
            return votes // 2 + 1, votes
        if _has_score(question):
            return votes, votes
    return 1, 1


def vote(ask: Ask, question: Question, votes: int) -> Awaitable[Answer]:
    """Asks until no further vote could change a verdict. A vote that fails is the question's failure."""
    wanted, most = vote_range(question, votes)
    return ask(question, 0) if most == 1 else _several_votes(ask, question, wanted, most)


async def _several_votes(ask: Ask, question: Question, wanted: int, most: int) -> Answer:
    answers: list[Answer] = []
    while wanted:
        numbers = range(len(answers), len(answers) + wanted)
        # Every vote is left to finish, so that none that was paid for is lost.
        for result in await asyncio.gather(*(ask(question, number) for number in numbers), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            answers.append(result)
        wanted = max((_votes_to_settle(ballots, most - len(answers)) for ballots in _ballots(answers)), default=0)
    return Answer(_merge(answers), tuple(exchange for answer in answers for exchange in answer.exchanges))


def _ballots(answers: Sequence[Answer]) -> list[tuple[Json, ...]]:
    return list(zip(*(slots(answer.data) for answer in answers), strict=True))


def _lead(ballots: Sequence[Json]) -> tuple[str | None, int]:
    """The commonest verdict, and by how many votes it leads."""
    (verdict, first), *rest = Counter(ballot["verdict"] for ballot in ballots).most_common(2)
    return verdict, first - (rest[0][1] if rest else 0)


def _votes_to_settle(ballots: Sequence[Json], left: int) -> int:
    lead = _lead(ballots)[1]
    return 0 if lead > left else min((left - lead) // 2 + 1, left)


def _merge(answers: Sequence[Answer]) -> Json:
    if not (ballots := _ballots(answers)):
        return _median(answers, "score")
    data = answers[0].data | {f"c{number}": _majority(slot) for number, slot in enumerate(ballots, 1)}
    if "grade" in data:
        data["grade"] = _median(answers, "grade")["grade"]
    return data


def _median(answers: Sequence[Answer], field: str) -> Json:
    return sorted((answer.data for answer in answers), key=lambda data: float(data[field]))[(len(answers) - 1) // 2]


def _majority(ballots: Sequence[Json]) -> Json:
    verdict, lead = _lead(ballots)
    if not lead:
        tally = ", ".join(f"{count} {name}" for name, count in Counter(one["verdict"] for one in ballots).items())
        return ballots[0] | {"evidence": f"The votes were tied: {tally}.", "verdict": None, "confidence": "close"}
    winner = next(ballot for ballot in ballots if ballot["verdict"] == verdict)
    clear = lead == len(ballots) and all(ballot.get("confidence") != "close" for ballot in ballots)
    if clear:
        return winner
    sure = sum(ballot["verdict"] == verdict and ballot.get("confidence") != "close" for ballot in ballots)
    return winner | {"confidence": "close"} | ({"settled": True} if 2 * sure > len(ballots) else {})


def settle(answer: Answer) -> Answer:
    """The answer, with its close calls marked to count as they stand."""
    settled = {name: answer.data[name] | {"settled": True} for name in doubtful(answer)}
    return Answer(answer.data | settled, answer.exchanges, answer.seconds) if settled else answer


def doubtful(answer: Answer) -> list[str]:
    """The names of the slots that are close calls or abstentions."""
    return [
        f"c{number}"
        for number, slot in enumerate(slots(answer.data), 1)
        if slot["verdict"] is None or slot.get("confidence") == "close"
    ]


def overrule(first: Answer, second: Answer) -> Answer:
    """The first answer, with the second's word on its doubtful slots and its grade."""
    names = [name for name in doubtful(first) if second.data[name]["verdict"] is not None]
    if names and "grade" in second.data:
        names.append("grade")
    return Answer(first.data | {name: second.data[name] for name in names}, first.exchanges + second.exchanges)
