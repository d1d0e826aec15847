"""What the judge concludes about one sentence, answer or criterion."""

from collections.abc import Callable

from rubricate.core.value import Value


class Reading(Value, frozen=True):
    """The model's log-odds that a source entails a claim, and that it contradicts it."""

    support: float
    conflict: float


Read = Callable[[str, str], Reading]  # source, claim


class Finding(Value, frozen=True):
    verdict: str | None  # None: the judge abstains
    evidence: str
    passages: tuple[int, ...] = ()
    is_close: bool = False


NOT_ENGLISH = Finding(None, "The built-in judge reads only English.")
UNSURE = Finding(None, "The built-in judge is not sure enough either way.")


class Evidence(Value, frozen=True):
    """Signals for the calibration to weigh, and the finding on either side. A side that is ruled out abstains."""

    signals: dict[str, float]
    if_likely: Finding
    if_unlikely: Finding
