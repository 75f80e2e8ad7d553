"""Seeded damage to documents and text, and a check that a reader either takes it or refuses it."""

import copy
import json
import os
import random
import re

import raccer

ROUNDS = int(os.environ.get("RACCER_FUZZ", 1))
"""Multiplies the number of inputs that each fuzz test tries."""
VALUES = [
    *(None, True, 0, 1, -1, 2, 7, 99, 2**31, 10**30, 10**400, 0.5, -0.0, 1e308, 1e-320),
    *(float("nan"), "", "0", "x", "<b>$x{0}%s", "\0", "\ud800", "../..", "a:b", "found", "exact"),
    *([], [0], [[]], [None], [0.5] * 60, {}, {"": 0}, {"size": 4}, {"name": 1}),
]
PIECES = [
    *"0123456789 ,;.=@()[]{}'\"-+e\n\t\0%\\",
    *("nan", "inf", "1e999", "1e-999999999999999999999", "9" * 5_000, "²", "٣", "−", "İ", "\ud800"),
    *("None", "true", "**", "()", " or ", "array(", "0x1"),
]


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(3, len(value))):
            yield value, key
            yield from _places(value[key])


def damaged_documents(text, count):
    """Each has one or two values replaced, removed, repeated or copied from elsewhere."""
    dice = random.Random(0)
    for _ in range(count * ROUNDS):
        document, changes = json.loads(text), []
        for _ in range(dice.choice([1, 1, 2])):
            places = list(_places(document))
            (holder, key), (other, other_key) = dice.choice(places), dice.choice(places)
            way = dice.random()
            if way < 0.15:
                del holder[key]
                changes.append(f"without {key}")
                continue
            if way < 0.25 and isinstance(holder[key], list):
                holder[key] = copy.deepcopy(holder[key] * 2)
            else:
                holder[key] = copy.deepcopy(other[other_key] if way < 0.4 else dice.choice(VALUES))
            changes.append(f"{key} = {holder[key]!r:.60}")
        yield ", ".join(changes), json.dumps(document)


def damaged_texts(samples, count):
    dice = random.Random(0)
    for _ in range(count * ROUNDS):
        parts = re.findall(r"\w+|\W", dice.choice(samples))
        for _ in range(dice.choice([1, 1, 2, 3])):
            place = dice.randrange(len(parts) + 1)
            pieces = dice.choice([PIECES, PIECES, parts or PIECES, [""]])
            parts[place : place + dice.randrange(2)] = [dice.choice(pieces)]
        yield repr(text := "".join(parts))[:200], text


def check_reader(read, inputs):
    """It may raise only InputError, and must both take and refuse some of the inputs."""
    taken = refused = 0
    faults = {}
    for label, given in inputs:
        try:
            read(given)
            taken += 1
        except raccer.InputError:
            refused += 1
        except Exception as error:
            trace = error.__traceback__
            while trace.tb_next:
                trace = trace.tb_next
            place = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
            faults.setdefault(place, f"{place}: {error!r:.200} from {label}")
    assert not faults, "\n".join(faults.values())
    assert taken and refused
