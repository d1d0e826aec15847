"""A standard's file: for each metric, guides and precedents that tell a judge where a team draws the line."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from rubricate.core.errors import InputError
from rubricate.core.value import Value, to_plain
from rubricate.data.labels import Label, Verdict
from rubricate.storage.drafts import replacing

STANDARD_FORMAT = 1
MAX_STANDARD_FILE = 20_000_000  # bytes
MAX_GUIDE = 4000  # characters that one round of learning may write
MAX_STORED_GUIDE = 3 * MAX_GUIDE

_HEADER = (
    "# A standard for rubricate's judge. Commit it, and apply it with --standard or in rubricate.toml.",
    "# Write your own rules under `guide`. Learning again keeps them, and whatever else you edit but `record`.",
)


class PartLabel(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A label on one criterion or one sentence."""

    criterion: str | None = None
    sentence: str | None = None
    label: Verdict
    note: str | None = None

    @classmethod
    def of(cls, line: Label) -> Self:
        verdict: Verdict = "pass" if line.label == "pass" else "fail"
        return cls(criterion=line.criterion, sentence=line.sentence, label=verdict, note=line.note)


class Precedent(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A labelled answer, shown to the judge of other answers to the same prompt and context."""

    id: str = ""  # this and the start of the prompt are for people
    prompt: str = ""
    response: str
    label: Verdict | float | None = None  # None if only parts of it were labelled
    note: str | None = None
    parts: tuple[PartLabel, ...] = ()
    prompt_key: str
    response_key: str


class Record(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What learning remembers. The last three hold digests."""

    measured: str = ""  # in a sentence
    written: tuple[str, ...] = ()  # the guide and precedents as learning wrote them, which tells edits apart
    guide_from: tuple[str, ...] = ()  # the answers whose labels went into `guide`, as an edited learned guide
    learned_guide_from: tuple[str, ...] = ()


class MetricStandard(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    guide: Annotated[str, msgspec.Meta(max_length=MAX_STORED_GUIDE)] | None = None  # the team's own
    learned_guide: Annotated[str, msgspec.Meta(max_length=MAX_STORED_GUIDE)] | None = None
    precedents: tuple[Precedent, ...] = ()
    count_close_calls: bool | None = None  # whether a close call against a response fails it; None lets learning choose
    record: Record = Record()


class Standard(Value, frozen=True):
    metrics: dict[str, MetricStandard] = {}  # by name, with or without the version
    comments: tuple[str, ...] = ()  # the team's own, from anywhere in the file


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    metrics: dict[str, Any] | None
    format: int = STANDARD_FORMAT


def read_standard(path: str | os.PathLike[str]) -> Standard:
    """Raises InputError, naming the file and the field."""
    import yaml

    where = ""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_STANDARD_FILE + 1)
        if len(content) > MAX_STANDARD_FILE:
            raise ValueError(f"it is past the limit of {MAX_STANDARD_FILE:,} bytes")
        text, loader = content.decode("utf-8-sig"), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        comments = tuple(comment for comment in _comments(text, loader) if comment not in _HEADER)
        loaded = yaml.load(text, loader)
        if isinstance(loaded, dict) and loaded.get("format", STANDARD_FORMAT) != STANDARD_FORMAT:
            raise ValueError(f"its format is {loaded['format']!r}, and this release reads format {STANDARD_FORMAT}")
        metrics = {}
        for name, entry in (msgspec.convert(loaded, _Document).metrics or {}).items():
            where = f", under {name}"
            metrics[name] = msgspec.convert(entry or {}, MetricStandard)
    except OSError as error:
        raise InputError(f"{path}: it cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path}: it is not UTF-8 text. Save it as UTF-8.") from None
    except msgspec.ValidationError as error:
        shape = "A standard has `metrics`, and under each metric's name a `guide`."
        raise InputError(f"{path}{where}: {error}. {shape}") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}.") from None
    return Standard(metrics, comments)


def write_standard(path: Path, standard: Standard) -> None:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_text(self, text: str) -> yaml.Node:
            style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
            return self.represent_scalar("tag:yaml.org,2002:str", text, style)

        def represent_items(self, items: list[Any]) -> yaml.Node:
            return self.represent_sequence("tag:yaml.org,2002:seq", items, all(isinstance(one, str) for one in items))

    Dumper.add_representer(str, Dumper.represent_text)
    Dumper.add_representer(list, Dumper.represent_items)
    document = {"format": STANDARD_FORMAT, "metrics": to_plain(standard.metrics)}
    body = yaml.dump(document, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=110)
    with replacing(path) as draft:
        draft.write_text("\n".join([*_HEADER, *standard.comments, body]), encoding="utf-8")


def _comments(text: str, loader: Any) -> Iterator[str]:
    """A comment is whatever follows a # between two tokens. Raises ValueError for YAML that could hide or repeat."""
    import yaml

    blocks = yaml.BlockMappingStartToken | yaml.BlockSequenceStartToken
    end, key = 0, False
    mappings: list[set[str]] = []
    tokens: Iterator[Any] = yaml.scan(text, loader)
    for token in tokens:
        line, start, stop = f"line {token.start_mark.line + 1}", token.start_mark.index, token.end_mark.index
        if isinstance(token, yaml.AliasToken):
            raise ValueError(f"{line} has an alias. Write the text out")
        if isinstance(token, blocks | yaml.FlowMappingStartToken | yaml.FlowSequenceStartToken):
            mappings.append(set())
            if len(mappings) > 20:
                raise ValueError(f"{line} is nested too deeply")
        elif isinstance(token, yaml.BlockEndToken | yaml.FlowMappingEndToken | yaml.FlowSequenceEndToken):
            del mappings[-1:]
        elif key and mappings and isinstance(token, yaml.ScalarToken):
            if token.value in mappings[-1]:
                raise ValueError(f"{line} gives {token.value} a second time, which would hide the first")
            mappings[-1].add(token.value)
        key = isinstance(token, yaml.KeyToken)
        if getattr(token, "style", None) in ("|", ">"):  # its first line may end in a comment
            start = text.find("\n", start)
        yield from (found.rstrip() for found in re.findall("#.*", text[end:start]))
        end = max(end, stop)
