import asyncio
import json
import random
from contextlib import closing
from http.client import HTTPConnection

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from judges.helpers import NO, YES, Run, ask_all, question

from rubricate.core.errors import InputError, UsageError
from rubricate.core.value import to_json
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings


def row_of(request):
    return int(request["body"]["messages"][0]["content"].split()[0])


def response(request, content=None, finish="stop"):
    """Even rows pass and odd rows fail, so a reply on the wrong row shows."""
    message = {"content": content or (NO if row_of(request) % 2 else YES)}
    body = {"choices": [{"message": message, "finish_reason": finish}], "usage": {"prompt_tokens": 100}}
    return {"custom_id": request["custom_id"], "response": {"status_code": 200, "body": body}, "error": None}


def as_lines(lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


def right(run):
    return [data["c1"]["verdict"] for data in run.data] == [("yes", "no")[n % 2] for n in range(len(run.data))]


class Folder:
    def __init__(self, path):
        self.path = path

    def run(self, questions=10, **settings):
        return Run(questions, judge="openai:gpt-6-luna", batch=self.path, **settings)

    def requests(self):
        return sorted(map(json.loads, (self.path / "requests.jsonl").read_text().splitlines()), key=row_of)

    def answer(self, lines, **how):
        (self.path / "responses.jsonl").write_text(as_lines(lines), **how)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "batch")


def test_each_miss_is_written_once_with_no_key(folder):
    run = folder.run([question(number % 3) for number in range(100)])
    assert set(run.kinds) == {"pending"}
    assert [(row_of(one), one["url"], one["body"]["model"]) for one in folder.requests()] == [
        (row, "/v1/chat/completions", "gpt-6-luna") for row in range(3)
    ]
    assert "responses.jsonl" in run.router.notes()[0]


@pytest.mark.parametrize("cache", [True, False])
def test_shuffled_missing_and_failed_lines_are_asked_again(folder, cache):
    folder.run(cache=cache)
    first = folder.requests()
    lines = [
        {"custom_id": first[1]["custom_id"], "response": None, "error": {"code": "batch_expired", "message": "Late."}},
        {"custom_id": first[2]["custom_id"], "response": {"status_code": 500, "body": {"error": {"message": "Oops"}}}},
        response(first[3], "I think so."),
        response(first[4], YES[:20], finish="length"),
        json.dumps(response(first[5]))[:50],
        response(first[6]) | {"custom_id": "from-another-run"},
        *map(response, first[7:]),
    ]
    random.Random(0).shuffle(lines)
    folder.answer(lines, encoding="utf-8-sig", newline="\r\n")

    second = folder.run(cache=cache)
    assert second.kinds == ["pending"] * 7 + ["answered"] * 3
    assert "Late." in str(second.results[1])
    notes = "\n".join(second.router.notes())
    for words in ("taken in: 7", "unusable: 4", "did not need: 1", "not readable: 1", "requests.jsonl: 7"):
        assert words in notes
    again = folder.requests()
    assert again[4]["body"]["max_completion_tokens"] > first[4]["body"]["max_completion_tokens"]

    folder.answer(map(response, again))
    third = folder.run(cache=cache)
    assert right(third)
    assert third.router.usage.input_tokens == 700
    assert not (folder.path / "requests.jsonl").exists()
    assert folder.run(cache=cache).router.usage.input_tokens == 0


def test_batch_replies_serve_a_live_run_and_cost_half(folder):
    folder.run()
    folder.answer(map(response, folder.requests()))
    assert folder.run().router.usage.cost == pytest.approx(1000 * 0.10 / 1e6 / 2)
    assert right(Run(10, judge="openai:gpt-6-luna"))


def test_two_rounds_give_the_scores_of_a_live_run(simulator, cli, jsonl, folder, tmp_path):
    sim = simulator("--random-values", "--string", "Names fruit {i}.")
    data = jsonl([{"prompt": f"Name fruit number {number}.", "response": "Apple."} for number in range(12)])
    command = "run", data, "-m", "general_quality", "--no-cache", *sim.flags

    def answer(request):
        headers = {"Content-Type": "application/json"}
        with closing(HTTPConnection(sim.address.removeprefix("http://"))) as connection:
            connection.request("POST", request["url"], to_json(request["body"]), headers)
            return {"custom_id": request["custom_id"], "response": {"body": json.load(connection.getresponse())}}

    def scores(name):
        return [(line["id"], line["score"]) for line in map(json.loads, (tmp_path / name).read_text().splitlines())]

    assert cli(*command, "--out", tmp_path / "live.jsonl").exit_code == 0
    sim.reset()
    for _ in range(10):
        if cli(*command, "--batch", folder.path, "--out", tmp_path / "batch.jsonl").exit_code == 0:
            break
        requests = list(map(json.loads, (folder.path / "requests.jsonl").read_text().splitlines()))
        folder.answer(map(answer, reversed(requests[len(requests) > 6 :])))
    assert scores("batch.jsonl") == scores("live.jsonl")
    assert len({score for _, score in scores("live.jsonl")}) > 1


def test_a_blocked_request_is_an_error_and_is_not_written_again(folder):
    folder.run(1)
    folder.answer([response(folder.requests()[0], finish="content_filter")])
    assert folder.run(1).kinds == ["blocked"]
    assert not (folder.path / "requests.jsonl").exists()


def test_the_wrong_file_is_refused_and_the_requests_are_kept(folder):
    folder.run()
    folder.answer([{"prompt": "Hi"}])
    with pytest.raises(InputError, match=r"responses\.jsonl, line 1"):
        folder.run()
    assert len(folder.requests()) == 10


@pytest.mark.parametrize("cap", [{"max_calls": 4}, {"max_cost": 0.005}])
def test_a_cap_limits_the_batch(folder, cap):
    assert folder.run(**cap).kinds == ["pending"] * 4 + ["budget"] * 6
    assert len(folder.requests()) == 4


class BatchApi:
    """OpenAI's files and batches. The first batch leaves out its first request."""

    def __init__(self):
        self.files, self.status, self.creating = [], "in_progress", None
        self.app = web.Application()
        self.app.router.add_post("/v1/files", self.upload)
        self.app.router.add_post("/v1/batches", self.create)
        self.app.router.add_get("/v1/batches/{id}", self.batch)
        self.app.router.add_get("/v1/files/{id}/content", self.content)

    async def upload(self, request):
        with (await request.post())["file"].file as file:
            self.files.append(list(map(json.loads, file)))
        return web.json_response({"id": str(len(self.files) - 1)})

    async def create(self, request):
        if self.creating:
            self.creating()
        return web.json_response({"id": (await request.json())["input_file_id"]})

    async def batch(self, request):
        name = request.match_info["id"]
        return web.json_response({"id": name, "status": self.status, "output_file_id": name})

    async def content(self, request):
        number = int(request.match_info["id"])
        return web.Response(text=as_lines(map(response, self.files[number][number == 0 :])))


async def submit(server, folder):
    url = str(server.make_url("/v1"))
    settings = JudgeSettings(judge="openai:sim", base_url=url, batch=folder.path, batch_submit=True, cache=False)
    async with JudgeRouter(settings) as router:
        results = await ask_all(router, map(question, range(6)))
    return [getattr(result, "kind", None) for result in results].count("pending"), " ".join(router.notes())


def test_a_submitted_batch_is_never_paid_for_twice(folder):
    async def rounds():
        api = BatchApi()
        async with TestServer(api.app) as server:
            assert (await submit(server, folder))[0] == 6
            pending, notes = await submit(server, folder)
            assert pending == 6
            assert "still running" in notes
            api.status = "completed"
            assert [(await submit(server, folder))[0] for _ in range(3)] == [1, 0, 0]
        assert list(map(len, api.files)) == [6, 1]

    asyncio.run(rounds())


def test_a_run_that_ends_while_submitting_does_not_submit_again(folder):
    async def rounds():
        api = BatchApi()
        async with TestServer(api.app) as server:
            run = asyncio.create_task(submit(server, folder))
            api.creating = run.cancel
            await asyncio.wait([run])
            with pytest.raises(UsageError, match="ended while it was sending"):
                await submit(server, folder)
        assert len(api.files) == 1

    asyncio.run(rounds())


def failed(request, words):
    return {"custom_id": request["custom_id"], "response": {"status_code": 400, "body": {"error": {"message": words}}}}


def test_a_rejected_request_is_changed_or_given_up_but_never_sent_again_as_it_was(folder):
    folder.run(2)
    first, second = folder.requests()
    folder.answer([failed(first, "The compiled grammar is too large."), failed(second, "Odd row.")])
    assert folder.run(2).kinds == ["pending", "bad_input"]
    [again] = folder.requests()
    assert "response_format" not in again["body"]
    assert "fits this JSON Schema" in again["body"]["messages"][0]["content"]


def test_two_replies_that_differ_are_no_answer_until_one_is_removed(folder):
    folder.run(1)
    [request] = folder.requests()
    folder.answer([response(request, NO), response(request, YES)])
    run = folder.run(1)
    assert (run.kinds, "replies that differ" in str(run.results[0])) == (["pending"], True)
    folder.answer([response(request, YES)] * 2)
    assert right(folder.run(1))


def test_a_corrected_file_replaces_the_cached_reply(folder):
    folder.run(1)
    [request] = folder.requests()
    folder.answer([response(request, NO)])
    assert not right(folder.run(1))
    folder.answer([response(request, YES)])
    run = folder.run(1)
    assert right(run)
    assert "replace earlier ones: 1" in str(run.router.notes())
    assert right(Run(1, judge="openai:gpt-6-luna"))


@pytest.mark.parametrize(("model", "noted"), [("gpt-6-luna-2026-11-02", False), ("tiny-llama", True)])
def test_replies_from_another_model_are_named(folder, model, noted):
    folder.run(1)
    line = response(folder.requests()[0])
    line["response"]["body"]["model"] = model
    folder.answer([line])
    assert (f"another model, {model}" in str(folder.run(1).router.notes())) == noted


class SmallQueue(BatchApi):
    """Fails a batch of more than two requests."""

    def __init__(self, **error):
        super().__init__()
        self.status, self.error = "completed", error

    async def batch(self, request):
        if len(self.files[int(name := request.match_info["id"])]) <= 2:
            return await super().batch(request)
        return web.json_response({"id": name, "status": "failed", "errors": {"data": [self.error]}})


@pytest.mark.parametrize(("limit", "failures"), [("Limit: 400 enqueued tokens.", 1), ("", 2)])
def test_batches_shrink_to_fit_the_queue(folder, limit, failures):
    async def rounds():
        api = SmallQueue(code="token_limit_exceeded", message=f"Enqueued token limit reached. {limit}")
        async with TestServer(api.app) as server:
            pending = [(await submit(server, folder))[0] for _ in range(9)]
        assert (pending[-1], sum(len(file) > 2 for file in api.files)) == (0, failures)

    asyncio.run(rounds())


def test_a_batch_that_fails_whole_stops_the_run(folder):
    async def rounds():
        async with TestServer(SmallQueue(code="model_not_found", message="No such model.").app) as server:
            await submit(server, folder)
            with pytest.raises(UsageError, match="No such model"):
                await submit(server, folder)

    asyncio.run(rounds())
