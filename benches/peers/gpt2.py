"""Times PyTorch's GPT-2 with random weights, as `gpt2 --time` does falx's."""

import statistics
import time

import torch
from transformers import Cache, GPT2Config, GPT2LMHeadModel

DECODED = 128


def next_token(model: GPT2LMHeadModel, tokens: torch.Tensor, cache: Cache | None = None) -> tuple[torch.Tensor, Cache]:
    output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
    token = output.logits[:, -1].argmax(-1, keepdim=True)
    # The host needs each token as it comes, to print it.
    token.item()
    return token, output.past_key_values


def print_times() -> None:
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config()).bfloat16().eval()
        prompt = torch.arange(1024)[None]
    prefills = []
    for _ in range(9):
        start = time.perf_counter()
        next_token(model, prompt)
        prefills.append(time.perf_counter() - start)
    # The first pass warms each length up.
    for _ in range(2):
        token, cache = next_token(model, prompt[:, DECODED:])
        start = time.perf_counter()
        for _ in range(DECODED):
            token, cache = next_token(model, token, cache)
        step = (time.perf_counter() - start) / DECODED
    print(f"a prefill of 1,024 tokens: {statistics.median(prefills) * 1e3:.2f}ms")
    print(f"a step of decoding: {step * 1e3:.2f}ms")


with torch.inference_mode():
    print_times()
