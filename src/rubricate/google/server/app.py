"""From an HTTP request to the method that answers it."""

import logging
import re
import time

from aiohttp import web

from rubricate.core.question import Json
from rubricate.core.value import to_json
from rubricate.data.traces.shapes import JsonObject
from rubricate.google.server.access import Access
from rubricate.google.server.clusters import generate_loss_clusters
from rubricate.google.server.counters import Counters
from rubricate.google.server.errors import ApiError
from rubricate.google.server.evaluating import evaluate_instances, generate_rubrics
from rubricate.google.server.generating import generate_content
from rubricate.google.server.intake import Intake
from rubricate.google.server.judges import Judges
from rubricate.google.server.watchdog import in_request

_log = logging.getLogger(__name__)

# The SDK puts a slash before the colon, and Google's REST reference does not.
_PATH = re.compile(
    r"(?:/+v1(?:beta1)?)?(?:/+projects/[^/]+/locations/[^/:]+)?"
    r"(?:(?:/publishers/[^/]+)?/models/(?P<model>.+):(?P<generate>generateContent)"
    r"|/*:(?P<method>evaluateInstances|generateInstanceRubrics|generateLossClusters))/?"
)
_PAGES = {"/health": "health", "/healthz": "health", "/metrics": "metrics"}


class App:
    def __init__(self, judges: Judges, access: Access, intake: Intake) -> None:
        self._judges, self._access, self._intake = judges, access, intake
        self._counters = Counters()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        route = _PATH.fullmatch(request.path)
        method = (route["method"] or route["generate"]) if route else _PAGES.get(request.path, "unknown")
        try:
            response = await self._respond(request, method, route["model"] if route else None)
        except ApiError as error:
            response = error_response(error)
        except Exception:
            _log.exception("A request to %s failed.", method)
            response = error_response(ApiError("INTERNAL", "The server failed. Its log has the cause."))
        self._counters.count_request(method, response.status)
        return response

    async def _respond(self, request: web.BaseRequest, method: str, model: str | None) -> web.Response:
        self._access.check_origin(request)
        if method != "health":
            self._access.check_token(request)
        if method == "unknown":
            raise ApiError(
                "NOT_FOUND",
                "This server answers /v1beta1/projects/PROJECT/locations/LOCATION followed by :evaluateInstances, "
                ":generateInstanceRubrics, :generateLossClusters or /publishers/google/models/MODEL:generateContent; "
                "and /health and /metrics. It stores no runs and reads no data sets.",
            )
        verbs = ("GET", "HEAD") if method in ("health", "metrics") else ("POST",)
        if request.method not in verbs:
            raise ApiError("UNIMPLEMENTED", f"Use {verbs[0]}.", http=405, headers={"Allow": ", ".join(verbs)})
        if method == "health":
            self._intake.check_open()
            return _json({"status": "ok"})
        if method == "metrics":
            return web.Response(text=self._counters.render(self._intake.in_progress, self._judges.routers))
        started, watched = time.monotonic(), in_request.set(True)
        try:
            async with self._intake.admit(request) as body:
                answer = await self._answer(method, model, body)
        finally:
            in_request.reset(watched)
        self._counters.count_answer(answer, time.monotonic() - started)
        return _json(answer)

    async def _answer(self, method: str, model: str | None, body: JsonObject) -> Json:
        if model:
            return await generate_content(body, self._judges.generator(model))
        if method == "generateLossClusters":
            return generate_loss_clusters(body)
        return await (evaluate_instances if method == "evaluateInstances" else generate_rubrics)(body, self._judges)


def error_response(error: ApiError) -> web.Response:
    return _json(error.body(), error.http, error.headers)


def _json(value: Json, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=to_json(value), status=status, headers=headers, content_type="application/json")
