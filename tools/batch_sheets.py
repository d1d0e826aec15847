"""Lets a model with no API answer batch files: requests become readable sheets, and its answers a batch output."""

import json
import re
import sys
from collections import Counter, defaultdict
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import click
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from rubricate.cli import INCOMPLETE
from rubricate.core.value import digest

FILE_SIZE = 90_000
WORTH_NAMING = 100  # characters
INDEX = "sheet-index.json"

HEADER = """\
Sheet {sheet}: {count} requests. Read this sheet's files in order, and no other sheet.
Answer each request on its own, as if you had seen none of the others.
Text between ⟦T1 begins⟧ and ⟦T1 ends⟧ is printed once; a later ⟦T1⟧ stands for all of it. Schemas are named likewise.
Write the answers to {answers}, or to several files named like it with other endings before .txt.
One line a request: its number, a space, and compact JSON that fits its schema (a JSON string if it has no schema).
"""

_BLOCK = re.compile(r"^<(\w+)[^<>\n]*>\n.*?^</\1>\n*|.+?(?:\n\n+|\n(?=<\w+[^<>\n]*>\n)|\Z)", re.M | re.S)


class Request(NamedTuple):
    folder: Path
    custom_id: str
    text: str
    schema: dict | None

    def fenced(self, tags):
        return [match[2] for match in re.finditer(rf"^<({tags})>\n(.*?)^</\1>", self.text, re.M | re.S)]

    def question(self):
        """The same for every answer to one prompt."""
        return digest(self.fenced("prompt|user") or self.custom_id, self.fenced("context"))

    def answer(self):
        return digest(self.fenced("response|trace"))

    def labelled_answers(self):
        """Those whose labels it shows, as precedents or to the writer of a guide."""
        rows = [
            json.loads(line) for text in self.fenced("precedents|labelled_rows") for line in text.split("\n") if line
        ]
        return {_letters(row.get("answer") or row.get("conversation", "")) for row in rows}

    def judged_ends(self):
        """The first and the last words of the answer that it judges. A label may be shown with the middle cut out."""
        sentences = [line.partition("] ")[2] for text in self.fenced("sentences") for line in text.split("\n") if line]
        pieces = (
            [re.sub(r"^\(step \d+\) ", "", one) for one in sentences]
            or self.fenced("response")
            or self.fenced("assistant")
        )
        return (_letters(pieces[0])[:60], _letters(pieces[-1])[-60:]) if pieces else None


def _letters(text):
    return re.sub(r"\W+", "", text)


def read_requests(folder):
    path = folder / "requests.jsonl"
    requests = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        entry = json.loads(line)
        contents = [message["content"] for message in entry["body"]["messages"]]
        messages = [[{"text": one}] if isinstance(one, str) else one for one in contents]
        if any("text" not in part for parts in messages for part in parts):
            raise click.UsageError(f"{path}: request {entry['custom_id']} has media, which a sheet cannot show.")
        schema = entry["body"].get("response_format", {}).get("json_schema", {}).get("schema")
        text = "\n\n".join("".join(part["text"] for part in parts) for parts in messages)
        requests.append(Request(folder, entry["custom_id"], text, schema))
    return requests


def deal(requests, parts, grow, apart=False):
    """Sheets of about one size, and how many answers had to share a sheet with a rival.

    Rivals answer the same prompt. A judge that saw both would be comparing them, which a real one never does.
    With `apart`, so are the several calls about one answer.
    """
    questions = defaultdict(lambda: defaultdict(list))
    for request in sorted(requests, key=lambda request: digest(request.custom_id)):
        questions[request.question()][request.custom_id if apart else request.answer()].append(request)
    sheets, sizes, crowded = [[] for _ in range(parts)], Counter(), 0
    for answers in sorted(questions.values(), key=len, reverse=True):
        rivals = Counter()
        for together in answers.values():
            # Many summaries of one document are not a pair, and do not earn more sheets.
            if grow and len(rivals) == len(sheets) and not together[0].fenced("context"):
                sheets.append([])
            sheet = min(range(len(sheets)), key=lambda sheet: (rivals[sheet], sheet >= parts, sizes[sheet]))
            crowded += rivals[sheet] > 0
            rivals[sheet] += 1
            sheets[sheet] += together
            sizes[sheet] += len(together[0].text)
    sheets = [part for sheet in sheets for part in keep_labels_apart(sheet)]
    return [sorted(sheet, key=lambda request: request.folder) for sheet in sheets if sheet], crowded


def keep_labels_apart(requests):
    """The sheet, or parts of it, so that no request shows the label of an answer that another beside it judges."""

    def reveals(labelled, judged):
        return any(first in text and last in text for text in labelled for first, last in judged)

    parts = []
    for request in requests:
        labelled, judged = request.labelled_answers(), {request.judged_ends()} - {None}
        part = next((one for one in parts if not reveals(one[1], judged) and not reveals(labelled, one[2])), None)
        if part is None:
            parts.append(part := ([], set(), set()))
        part[0].append(request)
        part[1].update(labelled)
        part[2].update(judged)
    return [part[0] for part in parts]


def render(numbered):
    """One text for each request, with whatever recurs in the sheet printed once."""
    blocks = {number: [match[0] for match in _BLOCK.finditer(request.text)] for number, request in numbered.items()}
    holders = defaultdict(set)
    for number, own in blocks.items():
        for block in own:
            holders[block].add(number)
    names = {}

    def once(text):
        if text in names:
            return f"⟦{names[text]}⟧\n"
        names[text] = name = f"T{len(names) + 1}"
        return f"⟦{name} begins⟧\n{text.rstrip()}\n⟦{name} ends⟧\n"

    for number, request in numbered.items():
        body = ""
        for shared_by, run in groupby(blocks[number], key=holders.get):
            text = "".join(run)
            # Users' text cannot pass for one of the sheet's own marks.
            text = text.replace("⟦", "[[")
            body += once(text) if len(shared_by) > 1 and len(text) >= WORTH_NAMING else text
        schema = once(json.dumps(request.schema, separators=(",", ":"))) if request.schema else "none\n"
        yield f"\n⟦REQUEST {number}⟧\n{body.rstrip()}\nSchema: {schema}"


def cut(texts):
    """Files of at most FILE_SIZE characters, which end between requests unless one is longer than that."""
    files = [""]
    for text in texts:
        for start in range(0, len(text), FILE_SIZE):
            piece = text[start : start + FILE_SIZE]
            if len(files[-1]) + len(piece) > FILE_SIZE:
                files.append("")
            files[-1] += piece
    return files


def read_answers(folder):
    """The text after each number. A later file or line corrects an earlier one."""
    answers = {}
    for path in sorted(folder.glob("answers*.txt"), key=lambda path: (path.stat().st_mtime_ns, path.name)):
        for line in path.read_text(encoding="utf-8-sig").split("\n"):
            number, _, answer = line.strip().partition(" ")
            answers[number] = answer
    return answers


def reply_text(answer, schema):
    """Raises ValueError for an answer that cannot be used."""
    if not answer:
        raise ValueError("missing")
    try:
        value = json.loads(answer)
    except ValueError as error:
        raise ValueError(f"not JSON: {error}") from None
    if error := best_match(Draft202012Validator(schema or {"type": "string"}).iter_errors(value)):
        raise ValueError(f"does not fit its schema at {error.json_path}: {error.message[:200]}")
    return answer if schema else value


def batch_output(custom_id, text):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    response = {"status_code": 200, "body": {"object": "chat.completion", "choices": [choice]}}
    return {"id": f"batch_req_{custom_id}", "custom_id": custom_id, "response": response, "error": None}


@click.group(help=__doc__)
def main():
    pass


FOLDERS = click.argument(
    "folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)


@main.command()
@FOLDERS
@click.option("--parts", type=click.IntRange(min=1), default=2, show_default=True, help="How many sheets.")
@click.option("--grow/--no-grow", default=True, help="Add sheets when a prompt has more answers than there are parts.")
@click.option("--apart", is_flag=True, help="Put the calls about one answer on different sheets.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Default: sheets, in the first folder.")
def split(folders, parts, grow, apart, out):
    """Turn the requests.jsonl of each batch folder into one set of sheets."""
    requests = [request for folder in folders for request in read_requests(folder)]
    if not requests:
        raise click.UsageError("No requests.jsonl in these folders has a request.")
    # Each round has a new folder, so that an old answer can never be taken for a new request of the same number.
    rounds = ((out or folders[0] / "sheets").resolve() / f"round-{number}" for number in count(1))
    out = next(path for path in rounds if not path.exists())
    out.mkdir(parents=True)
    sheets, crowded = deal(requests, parts, grow, apart)
    numbers, index = count(1), {folder: {} for folder in folders}
    for sheet, own in enumerate(sheets, 1):
        numbered = {next(numbers): request for request in own}
        header = HEADER.format(sheet=sheet, count=len(own), answers=out / f"answers-{sheet}.txt")
        files = cut([header, *render(numbered)])
        for part, text in enumerate(files, 1):
            (out / f"sheet-{sheet}-{part:02}.txt").write_text(text, encoding="utf-8")
        for number, request in numbered.items():
            index[request.folder][request.custom_id] = str(number)
        size = sum(map(len, files))
        click.echo(f"{out}/sheet-{sheet}-*.txt: {len(own)} requests, {len(files)} files, {size:,} characters")
    for folder, own in index.items():
        (folder / INDEX).write_text(json.dumps({"sheets": str(out), "numbers": own}), encoding="utf-8")
    if crowded:
        click.echo(f"{crowded} answers share a sheet with another answer to the same prompt.")


@main.command()
@FOLDERS
def merge(folders):
    """Write each batch folder's responses.jsonl from the answer files. Exits 3 if any answer is missing or unfit."""
    unusable = 0
    for folder in folders:
        requests = read_requests(folder)
        if not requests:
            continue
        if not (folder / INDEX).exists():
            raise click.UsageError(f"{folder} has not been split into sheets.")
        index = json.loads((folder / INDEX).read_bytes())
        answers = read_answers(Path(index["sheets"]))
        path = folder / "responses.jsonl"
        earlier = map(json.loads, path.read_bytes().splitlines() if path.exists() else ())
        outputs = {output["custom_id"]: output for output in earlier}
        usable = 0
        for request in requests:
            number = index["numbers"].get(request.custom_id)
            try:
                text = reply_text(answers.get(number), request.schema)
            except ValueError as error:
                click.echo(f"{number}: {error}" if number else f"{request.custom_id}: on no sheet; split again")
            else:
                outputs[request.custom_id] = batch_output(request.custom_id, text)
                usable += 1
        path.write_text("".join(json.dumps(output) + "\n" for output in outputs.values()), encoding="utf-8")
        click.echo(f"{path}: {usable} of {len(requests)} requests answered")
        unusable += len(requests) - usable
    sys.exit(INCOMPLETE if unusable else 0)


if __name__ == "__main__":
    main()
