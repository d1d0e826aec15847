"""The agent that the recorders run: what is said, and its two tools."""

SYSTEM = "You are a ferry agent."
FIRST, SECOND = "When is the next ferry to Orsa?", "Book 2 seats."
LOOK_UP, BOOK = ("next_ferry", {"island": "Orsa"}), ("book", {"time": "14:20", "seats": 2})
LEAVES, SORRY = "It leaves at 14:20.", "Sorry, the 14:20 is sold out."
SCRIPT = [LOOK_UP, LEAVES, BOOK, SORRY]


def next_ferry(island: str) -> dict:
    """The next departure.

    Args:
        island: Where to.
    """
    return {"departs": "14:20"}


def book(time: str, seats: int) -> str:
    """Books seats.

    Args:
        time: The departure.
        seats: How many.
    """
    raise RuntimeError("sold out")
