"""`rubricate metrics`: the list of built-in metrics."""

import click

from rubricate.core.value import to_json
from rubricate.metrics.catalog import LATEST, METRICS


@click.command("metrics")
@click.option("--json", "as_json", is_flag=True, help="Print every version as JSON.")
def command(as_json: bool) -> None:
    """List the metrics. A name alone means its latest version; grounding_v1 pins one."""
    if as_json:
        described = [
            {
                "name": metric.full_name,
                "latest": metric is LATEST[metric.name],
                "summary": metric.summary,
                "inputs": metric.needs,
                "adaptive": metric.procedure.writes_rubrics,
                "best": metric.scale.best,
                "worst": metric.scale.worst,
            }
            for metric in METRICS
        ]
        click.echo(to_json({"metrics": described}))
        return
    width = max(map(len, LATEST))
    for name, metric in LATEST.items():
        versions = ", ".join(one.version for one in reversed(METRICS) if one.name == name and one.version)
        needs = f" (needs {', '.join(metric.needs)})" if metric.needs else ""
        click.echo(f"{name:{width}}  {versions:6}  {metric.summary}{needs}")
