"""What a call costs, from the price list bundled with genai-prices. Nothing is fetched."""

from bisect import bisect_left
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from rubricate.core.question import Question
from rubricate.core.score import Usage
from rubricate.judges.cost import tokens
from rubricate.judges.providers.base import Provider, Reply

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


class _PriceList:
    """One model's prices. The library takes longer over a sum than a row does, so it is asked once for each rate."""

    def __init__(self, prices: "ModelPrice") -> None:
        self._prices = prices
        # Past each of these numbers of input tokens, other rates apply to the whole call.
        self._tiers = sorted({tier.start for one in vars(prices).values() for tier in getattr(one, "tiers", ())})
        self._rates = [self._rates_from(start + 1) for start in (0, *self._tiers)]

    def total(self, taken: int, given: int, read: int, written: int) -> float:
        fee, per_taken, per_given, per_read, per_written = self._rates[bisect_left(self._tiers, taken)]
        return float(fee + taken * per_taken + given * per_given + read * per_read + written * per_written)

    def _rates_from(self, tokens: int) -> tuple[Decimal, ...]:
        """The fee for a call, and what each kind of token adds to it."""
        from genai_prices import Usage as Tokens

        base, *with_one_more = (
            self._prices.calc_price(usage)["total_price"]
            for usage in (
                Tokens(input_tokens=tokens),
                Tokens(input_tokens=tokens + 1),
                Tokens(input_tokens=tokens, output_tokens=1),
                Tokens(input_tokens=tokens, cache_read_tokens=1),
                Tokens(input_tokens=tokens, cache_write_tokens=1),
            )
        )
        rates = [total - base for total in with_one_more]
        return base - tokens * rates[0], *rates


@lru_cache(maxsize=64)
def _price_list(vendor: str, model: str) -> _PriceList | None:
    import genai_prices

    try:
        prices = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=vendor).model_price
    except LookupError:
        return None
    return None if prices.input_mtok is None else _PriceList(prices)


def price(
    provider: Provider, question: Question, input_tokens: int, output_tokens: int, *, read: int = 0, written: int = 0
) -> float | None:
    """US dollars, or None if unknown. `read` and `written` are the input tokens that met the provider's cache."""
    if provider.in_process:
        return 0.0
    if provider.vendor is None or (prices := _price_list(provider.vendor, provider.model(question))) is None:
        return None
    return prices.total(max(input_tokens, read + written), output_tokens, read, written)


def highest_price(provider: Provider, question: Question, max_tokens: int) -> float | None:
    bound = tokens.input_bound(question)
    plain = price(provider, question, bound, max_tokens)
    cached = price(provider, question, bound, max_tokens, written=bound)
    return None if plain is None or cached is None else max(plain, cached)


def charge(usage: Usage, provider: Provider, question: Question, reply: Reply, *, share: float = 1) -> float | None:
    """Adds a reply to the usage, and returns its cost. `share` is the part of the list price that applies."""
    usage.input_tokens += reply.input_tokens
    usage.output_tokens += reply.output_tokens
    taken, given = reply.input_tokens, reply.output_tokens
    if provider.vendor and not taken and not reply.failure:  # a gateway that reports no usage is not free
        taken, given = tokens.input_range(question)[1], len(reply.text.encode()) // 2
    cost = price(provider, question, taken, given, read=reply.cache_read_tokens, written=reply.cache_write_tokens)
    if cost is None:
        usage.cost = None
        return None
    if usage.cost is not None:
        usage.cost += cost * share
    return cost * share
