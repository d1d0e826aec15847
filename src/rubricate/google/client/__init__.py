"""The client of Google's evaluation SDK, as a door on the same run."""

from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from rubricate.core.errors import UsageError
from rubricate.judges.settings import JudgeSettings

if TYPE_CHECKING:
    from rubricate.google.client.evals import AsyncEvals, Evals

_GOOGLE_ONLY = ("credentials", "api_key", "http_options", "debug_config")


class Client:
    """`options` are the judge's settings, such as `judge`, `base_url` and `cache`. A call may override any of them."""

    def __init__(self, *, project: str | None = None, location: str | None = None, **options: Any) -> None:
        for name in _GOOGLE_ONLY:
            if options.pop(name, None) is not None:
                raise UsageError(
                    f"Client takes no {name}. A judge finds its key in the environment; `api_key_env`, `base_url` "
                    "and `timeout` say where and how it is reached."
                )
        if unknown := options.keys() - set(JudgeSettings.__struct_fields__):
            raise UsageError(
                f"Unknown option {min(unknown)!r}. Client takes {', '.join(JudgeSettings.__struct_fields__)}."
            )
        self._options, self._project, self._location = options, project, location

    @cached_property
    def evals(self) -> "Evals":
        from rubricate.google.client.evals import Evals

        return Evals(self._async_evals)

    @cached_property
    def aio(self) -> SimpleNamespace:
        return SimpleNamespace(evals=self._async_evals)

    @cached_property
    def _async_evals(self) -> "AsyncEvals":
        from rubricate.google.client.evals import AsyncEvals

        return AsyncEvals(self._options, self._project, self._location)
