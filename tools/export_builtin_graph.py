"""Writes the built-in judge's graph: the model's computation in ONNX, without its weights.

    python tools/export_builtin_graph.py

It needs torch, transformers and onnx, and is run only when the model changes. The graph reads one pair of texts, and
names its weights as the publisher's safetensors file does.
"""

import io
from pathlib import Path

import onnx
import torch
from onnx import TensorProto, helper
from safetensors.numpy import load_file
from transformers import AutoModelForSequenceClassification

from rubricate.judges.providers.local.builtin import model


def traced(folder):
    """The graph as torch traces it, with each weight as an input."""
    network = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).eval()
    torch.onnx.export(
        network,
        (torch.arange(1, 9)[None],),
        file := io.BytesIO(),
        input_names=["tokens"],
        output_names=["logits"],
        dynamic_axes={"tokens": {1: "length"}},
        opset_version=17,
        export_params=False,
        do_constant_folding=False,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


def leave_weights_outside(graph, weights):
    """Makes each weight a constant that is supplied on loading, and widened from the type in which it is stored."""
    names = [one.name for one in graph.input[1:]]
    del graph.input[1:]
    nodes = []
    for name in names:
        kind = helper.np_dtype_to_tensor_dtype(weights[name].dtype)
        stub = graph.initializer.add(name=name, dims=weights[name].shape, data_type=kind)
        stub.data_location = TensorProto.EXTERNAL
        stub.external_data.add(key="location", value="model.safetensors")
    for node in graph.node:
        if node.op_type == "Gather" and "word_embeddings" in node.input[0]:
            # Half of all the weights are in this table, so only the rows that are looked up are widened.
            rows = helper.make_node("Gather", node.input, ["rows"])
            nodes += [rows, helper.make_node("Cast", ["rows"], node.output, to=TensorProto.FLOAT)]
            continue
        for at, name in enumerate(node.input):
            if name in weights:
                node.input[at] = f"{name}:float"
            if name in names:
                names.remove(name)
                nodes.append(helper.make_node("Cast", [name], [node.input[at]], to=TensorProto.FLOAT))
        nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


def drop_batching(graph):
    """Position projections are tiled for each text in a batch. Untiled, they are constants, computed on loading."""
    for node in graph.node:
        if node.op_type == "Tile":
            node.op_type = "Identity"
            del node.input[1:]


def shorten_names(graph):
    kept = {one.name for one in (*graph.input, *graph.output, *graph.initializer)} | {""}
    short = {}
    for node in graph.node:
        node.name = node.doc_string = ""
        for names in (node.input, node.output):
            names[:] = [name if name in kept else short.setdefault(name, str(len(short))) for name in names]


def export(folder, to):
    exported = traced(folder)
    leave_weights_outside(exported.graph, load_file(Path(folder, "model.safetensors")))
    drop_batching(exported.graph)
    shorten_names(exported.graph)
    to.write_bytes(exported.SerializeToString())


if __name__ == "__main__":
    export(model.download(), model.GRAPH)
