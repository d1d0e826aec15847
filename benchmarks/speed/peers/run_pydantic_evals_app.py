"""As run_pydantic_evals.py, with an app to run. Its one limit, the third argument, covers the app and the judge."""

import sys

import job
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import StructuredJudge
from slow_app import answer

url, rows = job.start()
model = OpenAIChatModel(job.MODEL, provider=OpenAIProvider(base_url=url))
judge = StructuredJudge(job.CRITERIA, model=model, include_input=True)
dataset = Dataset(name="rows", cases=[Case(inputs=row["prompt"]) for row in rows], evaluators=[judge])
dataset.evaluate_sync(answer, max_concurrency=int(sys.argv[3]))
