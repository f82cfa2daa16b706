"""GPT-2 in NumPy, with no cache and no tiles: `reference.py MODEL PROMPT TOKENS` prints what the example must."""

import json
import sys
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Floats = NDArray[np.floating[Any]]

name, prompt, count = sys.argv[1:]
with open(hf_hub_download(name, "config.json")) as file:
    config = json.load(file)
tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
tensors = load_file(hf_hub_download(name, "model.safetensors"))
weights: dict[str, Floats] = {key.removeprefix("transformer."): value for key, value in tensors.items()}


def linear(x: Floats, layer: str) -> Floats:
    return x @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]


def norm(x: Floats, layer: str) -> Floats:
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_epsilon"])
    scaled: Floats = x * weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
    return scaled


def attend(x: Floats) -> Floats:
    queries, keys, values = x.reshape(len(x), 3, config["n_head"], -1).transpose(1, 2, 0, 3)
    scores = queries @ keys.swapaxes(1, 2) / keys.shape[-1] ** 0.5
    scores = np.where(np.tri(len(x), dtype=bool), scores, -np.inf)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    mixed: Floats = shares / shares.sum(-1, keepdims=True) @ values
    return mixed.swapaxes(0, 1).reshape(len(x), -1)


def gelu(x: Floats) -> Floats:
    gate: Floats = (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
    return x * gate


def next_token(tokens: list[int]) -> int:
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][: len(tokens)]
    for layer in (f"h.{n}" for n in range(config["n_layer"])):
        x = x + linear(attend(linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")), f"{layer}.attn.c_proj")
        x = x + linear(gelu(linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")), f"{layer}.mlp.c_proj")
    return int((weights["wte.weight"] @ norm(x[-1], "ln_f")).argmax())


tokens = tokenizer.encode(prompt).ids
for _ in range(int(count)):
    token = next_token(tokens)
    if token == config["eos_token_id"]:
        break
    tokens.append(token)
print(tokenizer.decode(tokens))
