"""Which model answers at a judge's address, going by the name in its replies."""

from dataclasses import dataclass, field

from rubricate.core.text import list_first, option
from rubricate.judges.calls.breaker import now
from rubricate.judges.calls.cache import Cache

_MOST_CHANGES = 3  # in one run; a server that changes model more often is taken to alternate


@dataclass
class _History:
    current: frozenset[str]
    former: frozenset[str] = frozenset()  # those that were replaced during this run
    changes: int = 0
    changed_at: float = float("-inf")
    alternates: bool = False


@dataclass
class AnsweringModels:
    """The models that now answer at each identity of one judge. A cached reply from any other is a miss.

    A reply from a new model replaces the current ones. If a replaced model then answers a later call, the server
    alternates among models: all of them are current from then on, since asking again would never end.
    With `vouched`, the user has said that the judge is the same, so every cached reply stands.
    """

    spec: str
    cache: Cache
    vouched: bool
    _histories: dict[str, _History] = field(default_factory=dict)

    def accepts(self, identity: str, model: str | None) -> bool:
        """Whether a stored reply from this model still stands."""
        if model is None or self.vouched:
            return True
        current = self._history(identity).current
        return model in current or not current

    def record(self, identity: str, model: str | None, sent: float) -> None:
        """Takes in the model of a reply that has just arrived."""
        if model is None or model in (history := self._history(identity)).current:
            return
        if model in history.former and sent < history.changed_at:
            return  # the call was already out when the model changed
        if history.alternates or model in history.former or history.changes >= _MOST_CHANGES:
            history.alternates = True
            history.current |= history.former | {model}
        else:
            history.changes += bool(history.current)
            history.former |= history.current
            history.current, history.changed_at = frozenset([model]), now()
        self.cache.set_models(identity, history.current)

    def notes(self) -> list[str]:
        if self.vouched:
            return []
        notes = []
        for history in self._histories.values():
            if len(history.current) > 1:
                notes.append(
                    f"{self.spec} is answered by several models ({_listed(history.current)}), so its verdicts are a "
                    f"mix of theirs. Name one model, or set {option('judge_name', 'NAME')} to count them as one judge."
                )
            elif history.former:
                notes.append(
                    f"{self.spec} is now answered by {_listed(history.current)}, not {_listed(history.former)}. "
                    "From the first new reply on, cached replies of the earlier model were not used."
                )
        return list(dict.fromkeys(notes))

    def _history(self, identity: str) -> _History:
        if identity not in self._histories:
            self._histories[identity] = _History(self.cache.models(identity))
        return self._histories[identity]


def _listed(models: frozenset[str]) -> str:
    return list_first(sorted(models)[:5], len(models))
