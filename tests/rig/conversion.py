"""Writes GGUF files for the two test models that Ollama cannot convert: SmolVLM and a reranker."""

import json

import gguf
import numpy as np

VISION_BLOCKS = 12


def save_gguf(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_tensors(folder):
    """As float32. The safetensors package cannot give bfloat16 to NumPy."""
    raw = np.memmap(folder / "model.safetensors", np.uint8, "r")
    start = 8 + int(raw[:8].view("<u8")[0])
    for name, meta in json.loads(bytes(raw[8:start])).items():
        if name == "__metadata__" or meta["dtype"] not in ("BF16", "F32"):
            continue
        part = np.array(raw[start + meta["data_offsets"][0] : start + meta["data_offsets"][1]])
        if meta["dtype"] == "BF16":
            part = part.view("<u2").astype("<u4") << 16
        yield name, part.view("<f4").reshape(meta["shape"])


def _writer(path, arch, config):
    writer = gguf.GGUFWriter(path, arch)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    return writer


def _language_model(path, config, tokenizer):
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    writer = _writer(path, "llama", config)
    writer.add_file_type(1)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([3 if token in added else 1 for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(ids["<|im_start|>"])
    writer.add_eos_token_id(ids["<end_of_utterance>"])
    writer.add_add_bos_token(False)
    return writer


def _projector(path, config):
    vision = config["vision_config"]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_type("projector")
    writer.add_file_type(1)
    writer.add_string("clip.projector_type", "idefics3")
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_bool("clip.use_gelu", True)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for key in ("image_mean", "image_std"):
        writer.add_array(f"clip.vision.{key}", [0.5, 0.5, 0.5])
    for key, value in {
        "image_size": vision["image_size"],
        "preproc_image_size": vision["image_size"],
        "patch_size": vision["patch_size"],
        "embedding_length": vision["hidden_size"],
        "feed_forward_length": 3072,
        "block_count": VISION_BLOCKS,
        "attention.head_count": vision["num_attention_heads"],
        "projection_dim": config["text_config"]["hidden_size"],
        "projector.scale_factor": config["scale_factor"],
    }.items():
        writer.add_uint32(f"clip.vision.{key}", value)
    return writer


def write_smolvlm(folder, model_path, projector_path):
    config = json.loads((folder / "config.json").read_bytes())
    text = config["text_config"]
    model = _language_model(model_path, text, json.loads((folder / "tokenizer.json").read_bytes()))
    projector = _projector(projector_path, config)
    model_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, text["num_hidden_layers"])
    projector_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, VISION_BLOCKS)
    for name, data in read_tensors(folder):
        visual = "vision_model" in name or "connector" in name
        if not visual and name.endswith(("q_proj.weight", "k_proj.weight")):  # interleave the rotary halves
            heads = text["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
            data = data.reshape(heads, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        if data.ndim == 2 and "position_embedding" not in name:
            data = data.astype(np.float16)
        names, writer = (projector_names, projector) if visual else (model_names, model)
        writer.add_tensor(names.get_name(name.replace("text_model.", ""), (".weight", ".bias")), data)
    save_gguf(model)
    save_gguf(projector)


def write_reranker(folder, path):
    config = json.loads((folder / "config.json").read_bytes())
    words = (folder / "vocab.txt").read_text(encoding="utf-8").rstrip("\n").split("\n")
    special = {word for word in words if word.startswith("[") and word.endswith("]")}
    writer = _writer(path, "bert", config)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(2)
    writer.add_token_list([w if w in special else w[2:] if w.startswith("##") else "\u2581" + w for w in words])
    writer.add_token_types([3 if word in special else 1 for word in words])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    head = {"pooler.dense": "cls", "classifier": "cls.output"}
    for name, data in read_tensors(folder):
        stem, suffix = name.removeprefix("bert.").rsplit(".", 1)
        writer.add_tensor(f"{head.get(stem) or names.get_name(stem)}.{suffix}", data)
    save_gguf(writer)
