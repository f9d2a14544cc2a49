"""Turns token ids back into text. On OpenAI's wire they are cl100k's, which mean nothing to another model."""

import asyncio
import logging
import math
import os
from typing import TYPE_CHECKING

from tolka.providers.cache import Lookups
from tolka_codecs.model import GatewayError, invalid

if TYPE_CHECKING:
    from tiktoken import Encoding

MAX_IDS = 2**20
WAIT_SECONDS = 30
# The path of a copy of cl100k_base.tiktoken, for a gateway that cannot download it.
FILE_VARIABLE = "TOLKA_CL100K_FILE"
_REMEDY = "Send text instead: in LangChain, set check_embedding_ctx_length=False."

log = logging.getLogger("tolka")


def _load(path: str) -> "Encoding":
    import tiktoken
    from tiktoken.load import load_tiktoken_bpe

    if not path:
        return tiktoken.get_encoding("cl100k_base")
    # Decoding splits no text, so any pattern will do.
    return tiktoken.Encoding("cl100k", pat_str=".", mergeable_ranks=load_tiktoken_bpe(path), special_tokens={})


_vocabularies = Lookups(lambda path: asyncio.to_thread(_load, path), math.inf)


async def texts_of(token_ids: list[list[int]]) -> list[str]:
    if sum(map(len, token_ids)) > MAX_IDS:
        raise invalid("input", f"expected at most {MAX_IDS} token ids.")
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            vocabulary = await _vocabularies.get(os.environ.get(FILE_VARIABLE, ""))
    except (OSError, ValueError) as error:
        log.warning("The cl100k vocabulary cannot be loaded (%s). See %s.", type(error).__name__, FILE_VARIABLE)
        message = f"The input is token ids, and this gateway cannot get the cl100k vocabulary to read them. {_REMEDY}"
        raise GatewayError("invalid_request", message, param="input", code="no_vocabulary") from None
    try:
        return await asyncio.to_thread(list, map(vocabulary.decode, token_ids))
    except (KeyError, OverflowError):
        raise invalid("input", f"it holds a token id that cl100k lacks. {_REMEDY}") from None
