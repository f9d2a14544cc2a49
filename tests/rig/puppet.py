"""The puppet: a one-layer network, wired to recite scripts through Ollama's real runners and parsers.

Its next token depends on the previous token alone. End the last message with a cue of `SCRIPTS` and it recites that
script, a piece a token; any other ending gets the script of "". A prompt costs a token a byte; a cue is one token.
Ollama 0.24 runs the architecture "llama" on its llama.cpp runner and "qwen3" on its Go runner.

    ollama.puppet("mine", {"@json": ['{"a":', " 1}"], "@spin": [" to", " fro", ...]})   # `...` repeats for ever

Pieces are longer than one byte. Within a puppet they must differ, since each has one successor.
"""

import tempfile
from pathlib import Path

import gguf
import numpy as np

from scripts.provision.huggingface import create
from tests.rig.conversion import save_gguf
from tests.rig.templates import puppet_template

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the current weather in a city",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
SCRIPTS = {
    "": ["Hello", " from", " the", " puppet", "!!"],
    "@tool": ["<tool_call>", '{"name": "get_weather",', ' "arguments": {"city":', ' "Paris"}}', "</tool_call>"],
    "@two": [
        "Checking both.",
        '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>',
        '<tool_call>{"name": "get_weather", "arguments": {"city": "Rome"}}</tool_call>',
    ],
    "@unknown": ['<tool_call>{"name": "no_such_tool",', ' "arguments": {}}</tool_call>'],
    "@broken": ['<tool_call>{"name": "get_weather", ', '"arguments": {"city": "Par'],
    "@bigint": [
        '<tool_call>{"name": "get_weather", "arguments": ',
        '{"id": 9007199254740993, "b": 1.0, "a": 2}}</tool_call>',
    ],
    "@think": ["<think>", "Let me", " ponder.", "</think>", "Forty", "-two."],
    "@plan": [
        "<think>I need",
        " a tool.</think>",
        '<tool_call>{"name": "get_weather", "arguments": {"city": "Lima"}}</tool_call>',
    ],
    "@loop": [" tick", " tock", ...],
    "@stuck": [" again", ...],  # Ollama's repeat guard cuts the stream, with no `done` line
}
# When a grammar forbids the script, closing characters win, so that the JSON ends quickly.
PULLS = {'"': 2.4, "}": 2.2, "]": 2.0, "0": 1.2, ",": 1.6, " ": -2, "\n": -2, "\t": -2, "\\": -2}
END = 256
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
LETTERS = {b: chr(b) for b in VISIBLE} | {b: chr(256 + i) for i, b in enumerate(sorted({*range(256)} - {*VISIBLE}))}


def create_puppet(url, name, scripts=None, *, template=None, arch="qwen3", context=32768, parameters=None, **fields):
    """`fields` go to /api/create, such as `parser="qwen3-coder"` or `system=`."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "puppet.gguf")
        write_puppet(file, {"": SCRIPTS[""], **(scripts or SCRIPTS)}, arch, context)
        template = template or puppet_template(tools=True, thinking=True)
        parameters = {"num_thread": 1, **(parameters or {})}
        create(url, name, {file.name: file}, template=template, parameters=parameters, **fields)


def compile_scripts(scripts):
    """The vocabulary, and each token's successor."""
    kind = gguf.TokenType
    vocab = [(LETTERS[byte], kind.NORMAL) for byte in range(256)]
    vocab += [("<|end|>", kind.CONTROL), (LETTERS[0] * 2, kind.NORMAL)]  # the loader wants one merge
    follows = {}
    for cue, pieces in scripts.items():
        previous = 0  # all plain bytes share one state, which starts the default script
        if cue:
            previous = len(vocab)
            vocab.append((cue, kind.USER_DEFINED))
        first = len(vocab)
        for piece in (piece for piece in pieces if piece is not ...):
            follows[previous] = len(vocab)
            previous = len(vocab)
            vocab.append(("".join(LETTERS[byte] for byte in piece.encode()), kind.NORMAL))
        follows[previous] = first if ... in pieces else END
    texts = [text for text, _ in vocab]
    repeated = {text for text in texts if texts.count(text) > 1}
    assert not repeated, f"pieces must differ and be longer than a byte: {repeated}"
    return vocab, follows


def wire(tokens, follows, width):
    state = {token: i for i, token in enumerate(follows)}
    embed, output = np.zeros((2, tokens, width), np.float32)
    for token in range(tokens):
        embed[token, state.get(token, 0)] = 1
    for token, successor in follows.items():
        output[successor, state[token]] = 5
    for character, pull in PULLS.items():
        output[ord(character)] = pull
    output[END] = np.maximum(output[END], 2.8)
    return embed, output


def write_puppet(path, scripts, arch, context):
    vocab, follows = compile_scripts(scripts)
    width = 64 * -(-len(follows) // 64)
    embed, output = wire(len(vocab), follows, width)
    writer = gguf.GGUFWriter(path, arch)
    writer.add_file_type(0)
    writer.add_context_length(context)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_key_length(width)
    writer.add_value_length(width)
    writer.add_rope_dimension_count(width)
    writer.add_rope_freq_base(10000.0)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([text for text, _ in vocab])
    writer.add_token_types([int(kind) for _, kind in vocab])
    writer.add_token_merges([f"{LETTERS[0]} {LETTERS[0]}"])
    writer.add_bos_token_id(END)
    writer.add_eos_token_id(END)
    writer.add_add_bos_token(False)
    writer.add_tensor("token_embd.weight", embed)
    writer.add_tensor("output.weight", output)
    norms = ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]
    for name in norms + (["blk.0.attn_q_norm", "blk.0.attn_k_norm"] if arch == "qwen3" else []):
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((width, width), np.float32))
    save_gguf(writer)
