# A real model from the Hub, quantized here and served by llama-server on the CPU.
name: smollm2-cpu
model: HuggingFaceTB/SmolLM2-135M-Instruct
revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
quantize: {mode: q8_0}
deploy: {target: local, engine: llamacpp}
generation_params: {max_input_tokens: 128, max_output_tokens: 24}
stress: {requests: 10}
sweep: {batch_sizes: [1, 2, 4, 8], requests: 20, slo: 3.7s}
