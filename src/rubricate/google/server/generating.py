""":generateContent, which the SDK's run_inference calls."""

from rubricate.core.question import Json, Question
from rubricate.data.traces.chats.messages import read_content
from rubricate.data.traces.shapes import JsonObject, get, record_at
from rubricate.google.server.errors import judging, reading, refuse_others
from rubricate.google.server.instances import read_contents, read_exchange
from rubricate.judges.router import JudgeRouter


async def generate_content(body: JsonObject, model: JudgeRouter) -> Json:
    with reading():
        refuse_others(body, "The request", "contents", "system_instruction", "generation_config", "labels")
        refuse_others(record_at(body, "generation_config"), "`generation_config`")
        system, _ = read_content(get(body, "system_instruction"))
        case = read_exchange(read_contents(body.get("contents"), "`contents`"), [], {}, {})
        if len(case.conversation.turns) != 1 or case.turn.steps or case.conversation.system:
            raise ValueError("`contents` should be one message from the user: this server holds no dialogues")
        if case.conversation.gaps or not ((case.prompt or "").strip() or case.turn.media):
            raise ValueError(next(iter(case.conversation.gaps), "The prompt is empty"))
    question = Question(
        kind="generate", material=case.prompt or "", task="", schema=None, media=case.turn.media, system=system
    )
    with judging():
        answer = await model.ask(question)
    content = {"role": "model", "parts": [{"text": answer.data["text"]}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}
