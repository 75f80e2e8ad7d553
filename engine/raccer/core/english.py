"""Lists, counts and actions in sentences."""

from collections.abc import Sequence


def in_words(items: Sequence[str]) -> str:
    """Join as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def action_name(names: Sequence[str], action: int) -> str:
    """In a sentence, a bare number would not read as an action."""
    return f"action {names[action]}" if names[action].isdigit() else names[action]
