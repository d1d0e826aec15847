"""How many workers a cluster gets, and what each reserves."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

pytest.importorskip("rubricate.run.ray")
from rubricate.run.ray.cluster import Cluster

GB = 1 << 30
HERE = {"CPU": 2, "memory": 8 * GB, "node:127.0.0.1": 1}
LARGE = {"CPU": 16, "memory": 64 * GB}


@pytest.mark.parametrize(
    ("nodes", "model", "calls_localhost", "workers", "each"),
    [
        ([HERE, LARGE], None, False, 18, {"num_cpus": 1, "num_gpus": 0}),
        ([HERE, LARGE], None, True, 2, {"num_cpus": 1, "resources": {"node:127.0.0.1": 0.001}}),
        ([{"memory": GB}], None, False, 1, {"num_cpus": 0}),
        ([HERE], "builtin", False, 1, {"num_cpus": 2}),
        ([LARGE, LARGE | {"memory": 5 * GB, "GPU": 1}], "builtin", False, 5, {"num_cpus": 4, "memory": 3 * GB}),
        ([LARGE, LARGE, HERE], "hf:org/name", False, 2, {"num_cpus": 9}),
        ([HERE, LARGE | {"GPU": 4}, LARGE | {"GPU": 1}], "hf:org/name", False, 5, {"num_gpus": 1}),
    ],
)
def test_workers_reserve_what_a_copy_of_their_model_needs(nodes, model, calls_localhost, workers, each, monkeypatch):
    ray = MagicMock()
    ray.util.get_node_ip_address.return_value = "127.0.0.1"
    ray.nodes.return_value = [{"Alive": False, "Resources": LARGE}, *({"Alive": True, "Resources": n} for n in nodes)]
    monkeypatch.setattr("rubricate.run.ray.cluster.ray", ray)
    models = [SimpleNamespace(spec=model or "openai:sim", in_process=bool(model))]

    Cluster(SimpleNamespace(models=models, calls_localhost=calls_localhost), rows=1000).run_workers(0, b"")

    assert ray.data.ActorPoolStrategy.call_args.kwargs["size"] == workers
    assert each.items() <= ray.data.from_items().map_batches.call_args.kwargs.items()
