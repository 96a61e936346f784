"""Writes what transformers and tokenizers answer, for the tests to compare llama-server with.

    pip install torch transformers
    python internal/weights/quantize/testdata/make_reference.py

smollm2.json is about the real model. tiny.json is about small models with made-up
weights, which cover the settings that the real one lacks. Each names its versions.
"""

import copy
import json
import zlib
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

Json = dict[str, Any]

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
VERSIONS = {m.__name__: m.__version__ for m in (torch, transformers, tokenizers)}
PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):\n",
    "1, 1, 2, 3, 5, 8, 13,",
    "Once upon a time, in a café in Zürich,",
    "A GPU is faster than a CPU at matrix multiplication because",
]
CHAT = [{"role": "user", "content": "Name three colours."}]
AWKWARD = [
    "In 2024, 1234567 people paid $3.50 (or 1,000.25%).",
    "a  1   22\t333\n4444",
    "  two leading, three   inside, two trailing  ",
    "line\n\n\nbreaks\r\n\tand tabs \n",
    "I'm sure they'll say it's DON'T, we'VE",
    "naïve café Zürich ½ ² ٣٤",
    "日本語のテキスト、한국어, Привет",
    "🙂👩‍👩‍👧 no\u00a0break",
    "camelCaseHTTPServer snake_case a/b//c.\n/d",
    "<|im_start|>user\nhi<|im_end|>\n",
    "onlywhole",
    " ",
]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def encodings(tokenizer: Tokenizer) -> list[Json]:
    return [{"text": text, "ids": tokenizer.encode(text).ids} for text in AWKWARD]


def greedy(model: Any, tokenizer: Tokenizer, prompt: str, limit: int) -> Json:
    ids = tokenizer.encode(prompt).ids
    new: list[int] = []
    logprobs: list[float] = []
    while len(new) < limit and model.config.eos_token_id not in new:
        with torch.no_grad():
            best = model(torch.tensor([ids + new])).logits[0, -1].log_softmax(-1).max(-1)
        new.append(int(best.indices))
        logprobs.append(round(float(best.values), 4))
    return {"prompt": prompt, "text": tokenizer.decode(new), "ids": new, "logprobs": logprobs}


def real() -> Json:
    path = hf_hub_download(REPO, "tokenizer.json")
    tokenizer = Tokenizer.from_file(path)
    model = transformers.AutoModelForCausalLM.from_pretrained(REPO, dtype=torch.float32)
    chat = transformers.AutoTokenizer.from_pretrained(REPO).apply_chat_template(
        CHAT, tokenize=False, add_generation_prompt=True
    )
    return {
        "versions": VERSIONS,
        "commit": Path(path).parent.name,
        "parameters": model.num_parameters(),
        "chat": CHAT,
        "chat_prompt": chat,
        "greedy": [greedy(model, tokenizer, prompt, 12) for prompt in [*PROMPTS, chat]],
        "encodings": encodings(tokenizer),
    }


def made_up(name: str, shape: torch.Size) -> torch.Tensor:
    """The same numbers as madeUp in the Go tests, all exact in bf16 and f16."""
    state = zlib.crc32(name.encode())
    values: list[float] = []
    for _ in range(shape.numel()):
        state = (state * 1664525 + 1013904223) % 2**32
        values.append(((state >> 16) % 255 - 127) / (128 if "norm" in name else 256))
    tensor = torch.tensor(values).reshape(shape)
    if name == "lm_head.weight":  # Only printable ASCII wins, so replies are valid UTF-8.
        tensor[:3] = 0
        tensor[97:] = 0
    return tensor


def tiny_tokenizer() -> Json:
    """Trained on uncut text, so that its merges reveal where a pre-tokenizer cuts."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=440,
        special_tokens=["<s>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=4,
        show_progress=False,
    )
    tokenizer.train_from_iterator(AWKWARD[:5] + AWKWARD[8:9], trainer)
    file: Json = json.loads(tokenizer.to_str())
    vocab = file["model"]["vocab"]
    vocab["onlywhole"] = len(vocab)  # No merge makes it: only ignore_merges finds it.
    return file


def tiny_variant(base: Json, name: str, config: Json, pre: Any, ignore_merges: bool, bos: bool) -> Json:
    config = {
        "architectures": ["LlamaForCausalLM"], "vocab_size": 448, "hidden_size": 64, "intermediate_size": 96,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
        "max_position_embeddings": 256, "bos_token_id": 0, "eos_token_id": 2, **config,
    }
    model_class = getattr(transformers, config["architectures"][0])
    model = model_class(model_class.config_class(**copy.deepcopy(config))).eval()
    shapes = {key: tensor.shape for key, tensor in model.state_dict().items()}
    model.load_state_dict({key: made_up(key, shape) for key, shape in shapes.items()})

    tokenizer = Tokenizer.from_str(json.dumps({**base, "model": {**base["model"], "ignore_merges": ignore_merges}}))
    tokenizer.pre_tokenizer = pre
    if bos:
        template = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    file = json.loads(tokenizer.to_str())
    return {
        "name": name,
        "config": config,
        "shapes": {key: list(shape) for key, shape in shapes.items()},
        "parameters": model.num_parameters(),
        "tokenizer": {key: file[key] for key in ("pre_tokenizer", "post_processor")},
        "ignore_merges": ignore_merges,
        "greedy": [greedy(model, tokenizer, PROMPTS[-1], 8)],
        "encodings": encodings(tokenizer),
    }


def split_at(pattern: str) -> Any:
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated"), to_bytes])


def tiny() -> Json:
    base = tiny_tokenizer()
    gpt2 = pre_tokenizers.ByteLevel(add_prefix_space=False)
    smollm = pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), gpt2])
    llama3 = {
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    }
    mistral = {"architectures": ["MistralForCausalLM"], "head_dim": 32, "sliding_window": None, "rope_theta": 1e6}
    variants: list[tuple[str, Json, Any, bool, bool]] = [
        ("llama3 rope_scaling", {"rope_theta": 500.0, "rope_scaling": llama3}, split_at(LLAMA3), True, True),
        ("llama3 rope_parameters", {"rope_parameters": {**llama3, "rope_theta": 90.0}}, split_at(LLAMA3), False, False),
        ("linear rope", {"rope_scaling": {"type": "linear", "factor": 4.0}}, gpt2, False, False),
        ("mistral with head_dim", mistral, split_at(TEKKEN), True, True),
        ("biases", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 4}, smollm, False, False),
    ]
    return {"versions": VERSIONS, "tokenizer": base, "variants": [tiny_variant(base, *v) for v in variants]}


def render(value: Any, depth: int = 0) -> str:
    """JSON with one line for each small thing."""
    flat = json.dumps(value, ensure_ascii=False)
    pad = "\n" + " " * (depth + 1)
    if depth < 3 and isinstance(value, dict) and "ids" not in value:
        return "{" + ",".join(f"{pad}{json.dumps(k)}: {render(v, depth + 1)}" for k, v in value.items()) + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + ",".join(pad + render(v, depth + 1) for v in value) + "]"
    return flat


if __name__ == "__main__":
    for file_name, make in (("tiny.json", tiny), ("smollm2.json", real)):
        Path(__file__).with_name(file_name).write_text(render(make()) + "\n", encoding="utf-8")
