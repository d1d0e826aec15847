"""An experiment with five DiscreteMetrics."""

import asyncio

import job
from openai import AsyncOpenAI
from ragas import Dataset, experiment
from ragas.llms import llm_factory
from ragas.metrics import DiscreteMetric

url, rows = job.start()
llm = llm_factory(job.MODEL, client=AsyncOpenAI(base_url=url))
template = "Criterion: %s\nPrompt: {prompt}\nResponse: {response}\nAnswer 'pass' or 'fail'."
metrics = [DiscreteMetric(name=name, prompt=template % text) for name, text in job.CRITERIA.items()]


@experiment()
async def judge(row):
    results = [await metric.ascore(llm=llm, prompt=row["prompt"], response=row["response"]) for metric in metrics]
    return {"verdicts": [one.value == "pass" for one in results], "reasons": [one.reason for one in results]}


dataset = Dataset(name="rows", backend="local/csv", root_dir=".", data=rows)
job.finish(row["verdicts"] for row in asyncio.run(judge.arun(dataset, name="rows")))
