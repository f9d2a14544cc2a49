"""Damages valid JSON in the ways that a typed parser lets through."""

import json

TYPES = [None, True, False, 0, 1, -1, 2, 0.5, "", " ", "a", [], {}, [[]], [{}], [None], [""], [1], {"": None}]
TEXTS = [
    "\0",
    "\r\n",
    "é中🙂",
    "²",
    "{",
    "{}",
    "[]",
    '{"a":\n1}',
    "#",
    "#/$defs/a",
    "data:",
    "data:;base64,",
    "http://[",
]
NUMBERS = [b"1e999", b"-1e308", b"1e-999", b"-0.0", b"NaN", b"9" * 19, b"-" + b"9" * 30, b"9" * 400, b"9" * 5000]
STRINGS = [rb'"\ud800"', b'"\xff"', b'"\xed\xa0\x80"', rb'"{\"a\":\"\\ud800\"}"', rb'"{\"a\":1e999}"']
NESTS = [
    start * n + b"1" + end * n for start, end in ((b"[", b"]"), (b'{"items":', b"}")) for n in (60, 120, 400, 3000)
]
LITERALS = [*NUMBERS, *STRINGS, *NESTS, b'{"a":\n1}', b'{"a":\r1}', b'{"\xff":1}', b'"%b"' % (b"9" * 5000)]


class Pairs(list):
    """An object, in which a key may come twice."""


def editable(value):
    if isinstance(value, dict | Pairs):
        return Pairs([key, editable(item)] for key, item in (value.items() if isinstance(value, dict) else value))
    return [editable(item) for item in value] if isinstance(value, list) else value


def write(value):
    """Bytes stand for themselves."""
    if isinstance(value, Pairs):
        return b"{%b}" % b",".join(write(key) + b":" + write(item) for key, item in value)
    if isinstance(value, list):
        return b"[%b]" % b",".join(map(write, value))
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def places(value):
    """For each value inside: its parent, its position there, and the list and index that hold it."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            holder, index = (item, 1) if isinstance(value, Pairs) else (value, position)
            yield value, position, holder, index
            yield from places(holder[index])


class Mutator:
    """Also grafts on the fields of `samples`, so that valid values turn up where they are not expected."""

    def __init__(self, samples):
        self._fields = [holder for parent, _, holder, _ in places(editable(samples)) if isinstance(parent, Pairs)]
        self._fields += [[key, {}] for key in ("$rest", "$unknown")] + [["type", "$unknown"]]
        self._values = {}
        for key, value in self._fields:
            self._values.setdefault(key, []).append(value)

    def mutate(self, sample, random):
        tree = editable(sample)
        for _ in range(random.choice([1, 1, 2, 4])):
            if found := list(places(tree)):
                self._damage(*random.choice(found), random)
        return tree

    def _damage(self, parent, position, holder, index, random):
        key = holder[0] if isinstance(parent, Pairs) else None
        match random.randrange(9):
            case 0:
                del parent[position]
            case 1:
                parent.insert(random.randrange(len(parent)), editable(parent[position]))
            case 2 if key is not None:
                parent.append([random.choice([key, key.upper(), ""]), editable(random.choice(TYPES))])
            case 3 if key is not None:
                parent.append(editable(random.choice(self._fields)))
            case 4 if key is not None:
                parent.append([random.choice(self._fields)[0], random.choice(LITERALS)])
            case 5 if key in self._values:
                holder[index] = editable(random.choice(self._values[key]))
            case 6 | 7:
                holder[index] = random.choice(LITERALS)
            case _:
                holder[index] = editable(random.choice(TYPES + TEXTS))
