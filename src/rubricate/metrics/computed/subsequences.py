"""Longest common subsequences of words, for ROUGE-L.

A whole column of the usual table is one integer, with a bit for each word of the reference (Hyyrö, 2004). A bit is
clear where the subsequence grows by one. The reference's lines lie side by side, with a spare bit between them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

Words = Sequence[str]


def shared_words(reference: Sequence[Words], response: Sequence[Words]) -> int:
    """How many of the reference's words are in a longest subsequence that their line shares with a response's line.

    A word counts at most as often as the response has it. Ties between subsequences fall as in rouge-score.
    """
    available = Counter(word for line in response for word in line)
    table = _Table([word for line in reference for word in (*line, None)], available)
    taken = 0
    for line in response:
        taken |= table.subsequences(line)
    return sum(min((taken & places).bit_count(), available[word]) for word, places in table.places.items())


class _Table:
    def __init__(self, reference: Sequence[str | None], wanted: Counter[str]) -> None:
        self.places = dict.fromkeys(wanted, 0)
        for place, word in enumerate(reference):
            if word in self.places:
                self.places[word] |= 1 << place
        self._words = int("".join("0" if word is None else "1" for word in reversed(reference)) or "0", 2)
        self._jumps = list(self._doubling_jumps())

    def subsequences(self, line: Words) -> int:
        """The places of one longest subsequence in each line of the reference."""
        column, columns = self._words, []
        for word in line:
            matched = column & self.places[word]
            column = ((column + matched) | (column - matched)) & self._words
            columns.append(column)
        # Walks back, in all lines at once, to the last place left that matches or where the subsequence grew.
        left, taken = self._words, 0
        for word, column in zip(reversed(line), reversed(columns), strict=True):
            left &= self.places[word] | ~column
            for distance, within_line in self._jumps:
                left |= (left >> distance) & within_line
            last_matches = left & ~(left >> 1) & self.places[word]
            left, taken = left ^ last_matches, taken | last_matches
        return taken

    def _doubling_jumps(self) -> Iterator[tuple[int, int]]:
        """Distances of 1, 2, 4 and so on, each with the places whose line goes on that far."""
        distance, within_line = 1, self._words & (self._words >> 1)
        while within_line:
            yield distance, within_line
            distance, within_line = 2 * distance, within_line & (within_line >> distance)
