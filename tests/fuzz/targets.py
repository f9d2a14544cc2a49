"""Each target makes one damaged input from a source of randomness, and takes it through the codecs."""

from contextlib import contextmanager

from tests.fuzz import journeys, samples
from tests.fuzz.mutation import Mutator, editable, write
from tolka_codecs.model import GatewayError

REQUESTS = [(path, body) for path, bodies in samples.REQUESTS.items() for body in bodies]
RANKS = [each for each in REQUESTS if "rerank" in each[0]]
EMBEDS = [each for each in REQUESTS if "embed" in each[0].lower()]
CHATS = [each for each in REQUESTS if each not in RANKS + EMBEDS and "count" not in each[0]]
REPLIES = {(name, stream): samples.chat_replies(name, stream) for name in journeys.CHATS for stream in (False, True)}
ASKING = Mutator([body for _, body in REQUESTS])
ANSWERING = Mutator([*REPLIES.values(), samples.ERRORS, samples.VECTORS, samples.RANKINGS])


@contextmanager
def only_refusals(*inputs):
    try:
        yield
    except GatewayError as error:
        journeys.check_error(error)
    except Exception as error:
        error.add_note(repr(inputs))
        raise


def requests(random):
    path, sample = random.choice(REQUESTS)
    body = write(ASKING.mutate(sample, random))
    with only_refusals(path, body):
        exchange = journeys.decode(path, body)
        if exchange.wanted():
            exchange.supply({})
        for dialect in journeys.BACKENDS:
            with only_refusals(dialect):
                journeys.send(exchange.request, journeys.context(dialect, random.random() < 0.8))
        # A reply may quote the request, and is checked against its schemas.
        if hasattr(exchange, "stream"):
            _answer(exchange, random, editable)


def chat_replies(random):
    path, sample = random.choice(CHATS)
    with only_refusals(path, sample):
        exchange = journeys.decode(path, write(editable(sample)))
        _answer(exchange, random, lambda frames: ANSWERING.mutate(frames, random))


def _answer(exchange, random, prepare):
    dialect, stream = random.choice(journeys.CHATS), exchange.request.stream
    frames = prepare(random.choice(REPLIES[dialect, stream]))
    data = journeys.framed(dialect, frames) if stream else b"".join(map(write, frames))
    with only_refusals(dialect, data):
        ctx = journeys.context(dialect, random.random() < 0.8)
        journeys.answer_chat(exchange, ctx, data, random.choice([61, 4096]))


def other_replies(random):
    asked, answered = random.choice([(EMBEDS, samples.VECTORS), (RANKS, samples.RANKINGS)])
    path, sample = random.choice(asked)
    data = write(ANSWERING.mutate(random.choice(answered), random))
    for dialect in journeys.BACKENDS:
        with only_refusals(path, dialect, data):
            journeys.answer_whole(journeys.decode(path, write(editable(sample))), journeys.context(dialect), data)


def errors(random):
    data, status = write(ANSWERING.mutate(random.choice(samples.ERRORS), random)), random.choice([400, 404, 429, 500])
    for dialect in journeys.BACKENDS:
        with only_refusals(dialect, status, data):
            raise journeys.refusal(dialect, status, data)
