"""The client of Google's evaluation SDK, as a door on the same run."""

from typing import TYPE_CHECKING, NamedTuple, Unpack

from rubricate.core.errors import UsageError

if TYPE_CHECKING:
    from rubricate.google.client.evals import AsyncEvals
    from rubricate.run.config import JudgeOptions

_GOOGLE_ONLY = ("credentials", "api_key", "http_options", "debug_config")


class AsyncClient(NamedTuple):
    evals: "AsyncEvals"


class Client:
    """The client of Google's SDK. `options` are the judge's, such as `judge` and `cache`; a call may override them."""

    def __init__(self, **options: Unpack["JudgeOptions"]) -> None:
        # These bring in the whole run, which an import alone should not.
        from rubricate.google.client.evals import AsyncEvals, Evals
        from rubricate.run.config import JudgeOptions, checked_options

        for name in _GOOGLE_ONLY:
            if options.get(name) is not None:
                raise UsageError(
                    f"Client takes no {name}. A judge finds its key in the environment; `api_key_env`, `base_url` "
                    "and `timeout` say where and how it is reached."
                )
        own = {name: value for name, value in options.items() if name not in _GOOGLE_ONLY}
        self.aio = AsyncClient(AsyncEvals(checked_options(own, JudgeOptions)))
        self.evals = Evals(self.aio.evals)
