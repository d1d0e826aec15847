"""Dataset.evaluate with StructuredJudge: one call a row, with no reasons."""

import job
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import StructuredJudge

url, rows = job.start()
model = OpenAIChatModel(job.MODEL, provider=OpenAIProvider(base_url=url))
responses = {row["prompt"]: row["response"] for row in rows}


async def replay(prompt):
    return responses[prompt]


judge = StructuredJudge(job.CRITERIA, model=model, include_input=True)
report = Dataset(name="rows", cases=[Case(inputs=row["prompt"]) for row in rows], evaluators=[judge]).evaluate_sync(
    replay
)
job.finish([assertion.value for assertion in case.assertions.values()] for case in report.cases)
