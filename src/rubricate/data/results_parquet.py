"""Results as Parquet: a column for each key of a results line."""

from itertools import islice
from pathlib import Path

import msgspec
import pyarrow
import pyarrow.parquet

from rubricate.core.score import Score
from rubricate.data.results_file import NESTED_KEYS

_GROUP_ROWS = 4096
_TYPES = {
    "score": "float64",
    "grade": "float64",
    "weighted_score": "float64",
    "no_response": "bool",
    "format": "int32",
    "try": "int32",
    "latency": "float64",
}


def write_parquet(lines: Path, destination: Path) -> None:
    """Nested values are JSON text, since a user's columns and tool calls fit no one schema."""
    schema = pyarrow.schema([(name, _TYPES.get(name, "large_string")) for name in Score.__struct_encode_fields__])
    decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    with lines.open("rb") as source, pyarrow.parquet.ParquetWriter(destination, schema, compression="zstd") as writer:
        while group := list(map(decode, islice(source, _GROUP_ROWS))):
            columns = {
                name: [
                    str(line[name], "utf-8") if name in NESTED_KEYS else msgspec.json.decode(line[name])
                    for line in group
                ]
                for name in schema.names
            }
            writer.write_table(pyarrow.table(columns, schema))
