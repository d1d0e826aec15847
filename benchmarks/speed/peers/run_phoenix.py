"""async_evaluate_dataframe with five classifiers. Its own rate limit is lifted, and it is given 64 workers."""

import asyncio
import json

import job
import pandas as pd
from phoenix.evals import LLM, async_evaluate_dataframe, create_classifier

url, rows = job.start()
llm = LLM(provider="openai", model=job.MODEL, base_url=url, initial_per_second_request_rate=10_000)
template = "Criterion: %s\nPrompt: {input}\nResponse: {output}\nIs the criterion met?"
evaluators = [
    create_classifier(name, template % text, llm, choices={"yes": 1.0, "no": 0.0})
    for name, text in job.CRITERIA.items()
]
frame = pd.DataFrame(rows).rename(columns={"prompt": "input", "response": "output"})
judged = asyncio.run(async_evaluate_dataframe(frame, evaluators, concurrency=64))


def score(cell):
    cell = json.loads(cell) if isinstance(cell, str) else cell
    return cell["score"] if isinstance(cell, dict) else None


job.finish([score(row[f"{name}_score"]) for name in job.CRITERIA] for row in judged.to_dict("records"))
