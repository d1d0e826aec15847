"""From a request that was let in to its answer."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from rubricate.core.errors import RubricateError, UsageError
from rubricate.core.value import to_json
from rubricate.viewer.labelling import Change, Labelling
from rubricate.viewer.page import Page, empty_page, version_of
from rubricate.viewer.runs import Runs

_PAGES_KEPT = 8
_HTML = "text/html; charset=utf-8"


class Response(NamedTuple):
    status: HTTPStatus
    content_type: str
    size: int
    body: Iterable[bytes]


def json_response(value: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    body = to_json(value)
    return Response(status, "application/json", len(body), [body])


def refusal(status: HTTPStatus, message: str) -> Response:
    return json_response({"error": message}, status)


class App:
    def __init__(self, runs: Runs, labelling: Labelling, allow_media: Sequence[str]) -> None:
        self._runs, self._labelling, self._allow_media = runs, labelling, allow_media
        self._pages: dict[tuple[str, str, str], Page] = {}  # by run, baseline and version; the latest used is last
        self._using_pages = threading.Lock()

    def respond(self, method: str, name: str, query: Mapping[str, str], body: bytes) -> Response:
        try:
            match method, name:
                case "GET", "":
                    return self._html(query.get("run") or self._runs.only, query.get("baseline", ""))
                case "GET", "history":
                    return json_response(self._runs.history())
                case "GET", "case":
                    return json_response(self._runs.case(query.get("id", "")))
                case "GET", "labels":
                    return json_response(self._labelling.row(self._shown(query), query.get("id", "")))
                case "GET", "queue":
                    return json_response(self._labelling.queue(self._shown(query)))
                case "GET", "draw":
                    series = query.get("metric", ""), query.get("candidate", "")
                    return json_response(self._labelling.draw(self._shown(query), *series))
                case "GET", "agreement":
                    return json_response(self._labelling.agreement(self._shown(query)))
                case "GET", "progress":
                    return json_response(self._labelling.progress(self._shown(query)))
                case "POST", "labels":
                    page, change = self._shown(query), msgspec.json.decode(body, type=Change)
                    self._labelling.save(page, change)
                    return json_response(self._labelling.row(page, change.id))
        except (msgspec.DecodeError, UnicodeError) as error:
            return refusal(HTTPStatus.BAD_REQUEST, f"That is not a label: {error}.")
        except (RubricateError, OSError) as error:
            return refusal(HTTPStatus.CONFLICT, str(error))
        return refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    def _html(self, run: str | None, baseline: str) -> Response:
        status, problem = HTTPStatus.OK, None
        if run:
            try:
                page = self._page(run, baseline)
                return Response(status, _HTML, page.size, page.html())
            except (RubricateError, OSError) as error:
                status, problem = HTTPStatus.CONFLICT, str(error)
        html = empty_page(problem)
        return Response(status, _HTML, len(html), [html])

    def _shown(self, query: Mapping[str, str]) -> Page:
        """The page that made the request."""
        return self._page(query.get("run", ""), query.get("baseline", ""), query.get("version", ""))

    def _page(self, run_id: str, baseline_id: str, version: str | None = None) -> Page:
        """With no version, it is of the results as they are now."""
        if version is not None and (page := self._recall((run_id, baseline_id, version))):
            return page
        run, baseline = self._runs.find(run_id), self._runs.find(baseline_id) if baseline_id else None
        latest = version_of(run, baseline)
        page = self._recall((run_id, baseline_id, latest)) or Page(run, baseline, self._allow_media)
        with self._using_pages:
            self._pages[run_id, baseline_id, page.version] = page
            if len(self._pages) > _PAGES_KEPT:
                del self._pages[next(iter(self._pages))]
        if version not in (None, page.version):
            raise UsageError("The results have been written again since this page was opened. Reload it.")
        return page

    def _recall(self, key: tuple[str, str, str]) -> Page | None:
        with self._using_pages:
            if page := self._pages.pop(key, None):
                self._pages[key] = page
            return page
