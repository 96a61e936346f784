# A servebench scenario. Check it with `bench plan FILE`, and run it with `bench run FILE`.
# Only model and deploy.target are required. Paths are relative to this file.

# A Hugging Face repo, or a folder.
model: mistralai/Mistral-Small-24B-Instruct-2501

# none, fp8, fp8-block, int8 or int4 for vLLM and SGLang; q8_0 or another GGUF type for llama.cpp.
quantize: {mode: fp8}

deploy:
  # sim needs no GPU and no weights, and gives simulated figures. For real ones use
  # local (a server on this machine), kubernetes, kserve, or attach (a running server).
  target: sim
  # engine: vllm                    # or sglang, llamacpp, command; by default llamacpp for local, else vllm
  # args: [--kv-cache-dtype=fp8]    # further arguments of the engine
  # url: http://127.0.0.1:8000      # for attach
  # One run for each card. `bench gpu` lists them. A price adds costs to the report.
  gpus:
    - {card: h100, count: 1, hourly_price: 2.5}

# Each variant is run on each card.
# variants: {bf16: {quantize.mode: none}, fp8: {}}

generation_params:
  max_input_tokens: 1024
  max_output_tokens: 64
  best_of: 1

# Prompts are synthetic, and replies have their full length, unless there is a dataset.
# workload: {dataset: chats.jsonl}

# Sequential requests that must all succeed before the sweep.
stress: {requests: 10, timeout: 20s}

sweep:
  # The numbers of requests in flight, or auto to search for the limit.
  batch_sizes: [8, 32, 128]
  # The limit on mean latency.
  slo: 3.7s
  # limits: {ttft_p90: 500ms}       # further limits

# The exit code is 1 unless these hold.
# gate: {require: ["slo.throughput>=1.3"]}
