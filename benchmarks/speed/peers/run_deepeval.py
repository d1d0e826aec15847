"""evaluate() with PromptAlignmentMetric, which gives a verdict for each instruction."""

import job
from deepeval import evaluate
from deepeval.metrics import PromptAlignmentMetric
from deepeval.models import OpenAIModel
from deepeval.test_case import LLMTestCase

url, rows = job.start()
metric = PromptAlignmentMetric(list(job.CRITERIA.values()), model=OpenAIModel(model=job.MODEL, base_url=url))
result = evaluate([LLMTestCase(input=row["prompt"], actual_output=row["response"]) for row in rows], [metric])
job.finish([data.score for data in test.metrics_data or []] for test in result.test_results)
