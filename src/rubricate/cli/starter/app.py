"""A tea shop's support bot, which quotes its help pages. Put a call to your own app in `answer`."""

import re

PAGES = [
    "Standard delivery takes three working days. Express delivery costs 6 euros. Every parcel is tracked by email.",
    "You can return unopened tea within 30 days. A refund reaches your card in one week. Return labels are free.",
    "We accept payment by card or bank transfer. Invoices are on your account page. Vouchers expire after two years.",
    "Brew green tea at 75 degrees. Steep black tea for four minutes. Oolong leaves can be reused three times.",
    "A subscription starts at 12 euros a month. You can pause it for up to three months. Boxes leave on Mondays.",
    "Our shop is in Ghent, by the river. It opens at nine every morning. Tastings are held on Saturdays.",
    "Store tea in an airtight tin. Matcha stays fresh for six weeks. Our packaging is made of recycled paper.",
]


def answer(prompt: str) -> dict[str, object]:
    page = best_match(prompt, PAGES)
    response = page
    return {"response": response, "context": [page]}


def best_match(question: str, texts: list[str]) -> str:
    return max(texts, key=lambda text: len(stems(question) & stems(text)))


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) ", text)


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}
