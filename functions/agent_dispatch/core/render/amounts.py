"""Amounts in words, the same in a comment, on the terminal and on the page."""

from collections.abc import Sequence

from agent_dispatch.core.spend.record import Cost


def amount(number: float) -> str:
    if 0 < number < 0.01:
        return f"{number:.2g}"
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def money(number: float, unit: str | None) -> str:
    if unit != "USD":
        return f"{amount(number)} {unit or ''}".strip()
    return f"${amount(number)}" if number < 0.01 else f"${number:,.2f}".removesuffix(".00")


def some_of(names: Sequence[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def cost(of: Cost) -> str | None:
    """Tokens stand in where no price was reported. None is ever worked out from them."""
    if of.amount is None:
        return None if of.tokens is None else f"{of.tokens:,} tokens"
    if of.unpriced:
        runs = "one run" if of.unpriced == 1 else f"{of.unpriced} runs"
        return f"At least {money(of.amount, of.unit)}, with {runs} unpriced"
    return money(of.amount, of.unit)
