# The scenario that the CI examples expect at the top of your repository. This one needs only llama-server.
name: serving
model: HuggingFaceTB/SmolLM2-135M-Instruct
revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
quantize: {mode: q8_0}
deploy: {target: local, engine: llamacpp}
generation_params: {max_input_tokens: 128, max_output_tokens: 24}
stress: {requests: 10}
sweep: {batch_sizes: [1, 4], requests: 80}
gate: {require: ["failure_rate<=1%"]}
