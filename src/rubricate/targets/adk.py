"""An agent of Google's ADK as a target. ADK is imported only for one, and by then it has been."""

import asyncio
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Media, Turn
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.json import decode_cell, to_jsonable
from rubricate.core.question import Json
from rubricate.core.text import column_key, did_you_mean
from rubricate.data.traces.agents import add_agents
from rubricate.data.traces.builder import Builder
from rubricate.targets.base import AppReply, Request, Session, Target
from rubricate.targets.function import as_failure
from rubricate.targets.questions import SESSION_COLUMN
from rubricate.targets.replies import read_result

_SESSION_KEYS = ("state", "user_id", "app_name")


def is_adk_agent(value: object) -> bool:
    """An agent, or an App that holds one."""
    kinds = (kind for kind in type(value).__mro__ if kind.__module__.startswith("google.adk."))
    return any(kind.__name__ in ("BaseAgent", "App") for kind in kinds)


class AdkTarget(Target):
    """Each session has services of its own, so that `user:` and `app:` state cannot pass between cases."""

    runs_on_loop = True

    def __init__(self, agent: Any, identity: str | None = None) -> None:
        self._app = agent if hasattr(agent, "root_agent") and not hasattr(agent, "sub_agents") else None
        self._agent = agent.root_agent if self._app else agent
        self.name = self._agent.name
        own = [(one.name, _instruction(one), str(getattr(one, "model", ""))) for one in _agents(self._agent)]
        self.identity = identity or repr(own)
        self._runners: dict[str, Any] = {}
        self._last_runner: Any = None
        self._about = Conversation()

    def check(self, question: Case) -> str | None:
        _session_inputs(question.columns)
        return None

    async def describe(self) -> Conversation:
        """Its instruction, tools and sub-agents."""
        configs = {}
        for agent in _agents(self._agent):
            try:
                tools = await agent.canonical_tools() if hasattr(agent, "canonical_tools") else ()
                declared = [found for tool in tools if (found := tool._get_declaration())]
            except Exception as error:
                raise UsageError(f"Cannot list the tools of {agent.name}: {error!r}") from error
            configs[agent.name] = {
                "instruction": _instruction(agent),
                "description": agent.description,
                "tools": to_jsonable(declared),
                "sub_agents": [child.name for child in getattr(agent, "sub_agents", ())],
            }
        builder = Builder()
        add_agents(builder, configs, self._agent.name)
        return builder.conversation()

    async def start(self) -> None:
        self._about = await self.describe()

    async def reply(self, request: Request) -> AppReply:
        inputs, session = _session_inputs(request.row), request.session
        user = str(inputs.get("user_id") or "user")
        try:
            runner = self._runners.get(session.id) or await self._open(request, inputs, user)
            message = _content("user", request.turn.user, request.turn.media)
            started = time.perf_counter()
            events = [one async for one in runner.run_async(user_id=user, session_id=session.id, new_message=message)]
            seconds = time.perf_counter() - started
            kept = await runner.session_service.get_session(
                app_name=runner.app_name, user_id=user, session_id=session.id
            )
            session.memory = [event.model_dump_json(exclude_none=True) for event in kept.events]
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            raise as_failure(error, self.name) from error
        if events and (failure := events[-1].error_message or events[-1].error_code):
            raise JudgeError("app_error", f"The model of {self.name} failed: {failure}")
        asked = {"author": "user", "content": {"role": "user", "parts": [{"text": request.turn.user or ""}]}}
        try:
            reply = read_result({"events": [asked, *events]}, request)
        except ValueError as error:
            raise JudgeError("app_error", f"{self.name} {error}.") from None
        return replace(reply, about=replace(self._about, gaps=reply.about.gaps), seconds=seconds)

    def end(self, session: Session) -> None:
        self._runners.pop(session.id, None)

    async def close(self) -> None:
        if self._last_runner:  # the runners share the agent's toolsets, so one closes them for all
            await self._last_runner.close()
            self._last_runner = None

    async def _open(self, request: Request, inputs: Json, user: str) -> Any:
        from google.adk.events import Event
        from google.adk.runners import InMemoryRunner

        subject = {"app": self._app} if self._app else {"agent": self._agent}
        runner = InMemoryRunner(**subject, app_name=inputs.get("app_name"))
        session = await runner.session_service.create_session(
            app_name=runner.app_name, user_id=user, session_id=request.session.id, state=inputs.get("state")
        )
        if request.session.memory:
            earlier = [Event.model_validate_json(text) for text in request.session.memory]
        else:
            contents = (content for turn in request.conversation.turns[:-1] for content in _contents(turn))
            earlier = [Event(author="user" if by_user else self.name, content=one) for by_user, one in contents]
        for event in earlier:
            await runner.session_service.append_event(session, event)
        self._runners[request.session.id] = self._last_runner = runner
        return runner


def _agents(agent: Any) -> Iterator[Any]:
    yield agent
    for child in getattr(agent, "sub_agents", ()):
        yield from _agents(child)


def _instruction(agent: Any) -> str:
    """The part that is text. A function's is known only inside a run."""
    parts = (getattr(agent, name, None) for name in ("global_instruction", "static_instruction", "instruction"))
    return "\n\n".join(part for part in parts if part and isinstance(part, str))


def _session_inputs(row: Json) -> Json:
    cell = next((decode_cell(cell) for name, cell in row.items() if column_key(name) == SESSION_COLUMN), None) or {}
    inputs = {column_key(name): value for name, value in cell.items()} if isinstance(cell, dict) else None
    if inputs is None or not isinstance(inputs.get("state") or {}, dict):
        raise ValueError(f'{SESSION_COLUMN} must be an object, such as {{"user_id": "u1", "state": {{"tier": 2}}}}.')
    for name in inputs.keys() - _SESSION_KEYS:
        hint = did_you_mean(name, _SESSION_KEYS)
        raise ValueError(f"{SESSION_COLUMN} has {name!r}, and takes only {', '.join(_SESSION_KEYS)}.{hint}")
    return to_jsonable(inputs)  # type: ignore[no-any-return]


def _contents(turn: Turn) -> Iterator[tuple[bool, Any]]:
    """A turn of a row's history, and for each part whether the user said it."""
    from google.genai import types

    if turn.user or turn.media:
        yield True, _content("user", turn.user, turn.media)
    for step in turn.steps:
        said = _content("model", step.text, step.media)
        for call in step.calls:
            arguments = call.arguments if isinstance(call.arguments, dict) else {}
            said.parts.append(types.Part.from_function_call(name=call.name, args=arguments))
        if said.parts:
            yield False, said
        results = [types.Part.from_function_response(name=c.name, response={"result": c.result}) for c in step.calls]
        if results:
            yield False, types.Content(role="user", parts=results)


def _content(role: str, text: str | None, media: tuple[Media, ...]) -> Any:
    from google.genai import types

    parts = [types.Part(text=text)] if text else []
    for one in media:
        if one.uri:
            parts.append(types.Part.from_uri(file_uri=one.uri, mime_type=one.mime_type))
        else:
            parts.append(
                types.Part.from_bytes(data=one.data or Path(one.path or "").read_bytes(), mime_type=one.mime_type)
            )
    return types.Content(role=role, parts=parts)
