"""Prints the digest of each tensor that llm-compressor writes for the tests' checkpoints.

    pip install llmcompressor==0.13.0
    BENCH_PYTHON=python go test ./internal/weights/quantize -run LLMCompressors -update
"""

import contextlib
import hashlib
import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def digests(folder: Path) -> dict[str, str]:
    found = {}
    for shard in folder.glob("*.safetensors"):
        content = shard.read_bytes()
        start = 8 + int.from_bytes(content[:8], "little")
        for name, entry in json.loads(content[8:start]).items():
            begin, end = entry["data_offsets"]
            shape = json.dumps(entry["shape"], separators=(",", ":"))
            found[name] = f"{entry['dtype']} {shape} {hashlib.sha256(content[start + begin : start + end]).hexdigest()[:16]}"
    return found


def for_older_vllm(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key not in ("scale_dtype", "zp_dtype")}


def make(runs: dict[str, Json]) -> Json:
    from llmcompressor import model_free_ptq  # its logger takes standard output as it is imported
    from llmcompressor.entrypoints.model_free import process

    # It quantizes a partial block of columns, but then fails to save that view of the padded weight.
    save = process.save_file
    process.save_file = lambda tensors, path: save({name: t.contiguous() for name, t in tensors.items()}, path)
    versions = {name: version(name) for name in ("llmcompressor", "compressed-tensors", "torch")}
    reference: Json = {"versions": versions, "digests": {}, "configs": {}}
    for name, run in runs.items():
        with tempfile.TemporaryDirectory() as out:
            model_free_ptq(run["Source"], out, scheme=run["Scheme"], ignore=run["Ignore"], device="cpu")
            reference["digests"][name] = digests(Path(out))
            if name.startswith("bf16"):
                config = json.loads(Path(out, "config.json").read_text(), object_hook=for_older_vllm)
                reference["configs"][run["Scheme"]] = config["quantization_config"]
    return reference


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        made = make(json.loads(sys.argv[1]))
    print(json.dumps(made, indent=1, sort_keys=True))
