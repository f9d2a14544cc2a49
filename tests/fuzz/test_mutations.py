"""A short, seeded run of each target. For a longer one: TOLKA_FUZZ_INPUTS=100000 pytest tests/fuzz."""

import os
from random import Random

import pytest

from tests.fuzz import journeys, targets
from tests.fuzz.mutation import editable, write

INPUTS = int(os.environ.get("TOLKA_FUZZ_INPUTS", "500"))


@pytest.mark.parametrize(("path", "sample"), targets.REQUESTS)
def test_the_samples_are_valid_until_they_are_damaged(path, sample):
    request = journeys.decode(path, write(editable(sample))).request
    assert request is not None
    journeys.send(request, journeys.context("openai"))


@pytest.mark.parametrize("target", [targets.requests, targets.chat_replies, targets.other_replies, targets.errors])
def test_damaged_input_gives_valid_json_or_a_refusal(target):
    random = Random(0)
    for _ in range(INPUTS):
        target(random)
