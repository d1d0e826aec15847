"""What `inspect` warns of, a run warns of too."""

import rubricate

CHOICES = [{"message": {"role": "assistant", "content": text}} for text in ("Basil.", "Mint.")]
ROWS = [{"prompt": f"Name herb {n}.", "response": {"choices": CHOICES}, "reference": "Basil."} for n in range(3)]
NOTE = "and 2 more cases: the response has 2 choices; the first is graded."


def test_a_note_on_many_rows_is_given_once_in_python():
    assert rubricate.evaluate(ROWS, ["exact_match"]).notes == [f"dataset, row 1 {NOTE}"]


def test_inspect_and_run_give_the_same_note(cli, jsonl):
    path = jsonl(ROWS)
    for command in (["inspect", path], ["run", path, "-m", "exact_match"]):
        assert " ".join(cli(*command).output.split()).count(NOTE) == 1
