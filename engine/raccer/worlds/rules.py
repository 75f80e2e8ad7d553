"""The adjustable rules of the built-in worlds."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from raccer.core.errors import InputError

Size = Annotated[int, Meta(ge=3, le=12)]
Chance = Annotated[float, Meta(ge=0, le=1)]
Reward = Annotated[float, Meta(ge=-1000, le=1000)]


class Rules(Struct, frozen=True, kw_only=True):
    size: Size = 5


R = TypeVar("R", bound=Rules)


def changed_rules(rules: R, changes: Mapping[str, Any]) -> R:
    values = msgspec.structs.asdict(rules)
    for name in changes.keys() - values.keys():
        raise InputError(f"This world has no rule {name!r}. Its rules: {', '.join(values)}.")
    try:
        return msgspec.convert(values | dict(changes), type(rules), strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad rule: {str(error).replace('$.', '')}.") from None


def signed(reward: float) -> str:
    return f"{reward:+g}".replace("-", "−") if reward else "0"


def costs_or_earns(reward: float) -> str:
    return f"costs {-reward:g}" if reward < 0 else f"earns {reward:g}" if reward else "is free"
