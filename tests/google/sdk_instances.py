"""Prints what Google's SDK hands a custom function for each row on standard input. Only the SDK's Python runs it."""

import json
import sys


def offline(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        raise RuntimeError("The SDK reached for the network.")


sys.addaudithook(offline)

from agentplatform._genai import _evals_data_converters as converters  # noqa: E402
from agentplatform._genai import _evals_metric_handlers as handlers  # noqa: E402
from agentplatform._genai import types  # noqa: E402

instances = []
handler = handlers.CustomMetricHandler(None, types.Metric(name="keep", custom_function=instances.append))
for case in converters._FlattenEvalDataConverter().convert(json.load(sys.stdin)).eval_cases:
    handler.get_metric_result(case, 0)
print(json.dumps(instances))
