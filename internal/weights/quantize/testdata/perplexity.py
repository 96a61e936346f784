"""Prints the perplexity in transformers of each model folder in a JSON object of them."""

import contextlib
import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

TEXT = Path(__file__).with_name("passage.txt").read_text()


def perplexity(folder: str) -> float:
    tokens = AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    with torch.no_grad():
        return model(tokens, labels=tokens).loss.exp().item()


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        found = {name: perplexity(folder) for name, folder in json.loads(sys.argv[1]).items()}
    print(json.dumps(found))
