"""eval() with a solver that replays the response, and five model_graded_qa scorers."""

import job
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import accuracy, model_graded_qa, scorer
from inspect_ai.solver import solver

url, rows = job.start()


@solver
def replay():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("replay", state.metadata["response"])
        return state

    return solve


@scorer(metrics=[accuracy()])
def criterion(text):
    template = "[Task]: {question}\n[Submission]: {answer}\n[Criterion]: " + text
    return model_graded_qa(template=template + "\nDoes the submission meet the criterion?\n{instructions}")


samples = [Sample(input=row["prompt"], metadata={"response": row["response"]}) for row in rows]
task = Task(name="rows", dataset=samples, solver=replay(), scorer=[criterion(text) for text in job.CRITERIA.values()])
model = get_model(f"openai/{job.MODEL}", base_url=url, responses_api=False)
(log,) = eval(task, model=model, log_dir="logs", display="none")
grades = {"C": 1, "I": 0}
job.finish([grades.get(score.value) for score in (sample.scores or {}).values()] for sample in log.samples or [])
