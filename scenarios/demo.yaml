# A 24B model on three simulated cards, side by side. It needs no model, server or GPU.
# The A6000 and A100 are fitted to published sweeps; the H100 and the prices are only illustrative.
name: demo
model: mistralai/Mistral-Small-24B-Instruct-2501
quantize: {mode: fp8}
deploy:
  target: sim
  gpus:
    - {card: a6000, hourly_price: 0.6, set: {sweep.batch_sizes: [1, 2, 3], sweep.requests: 6}}
    - {card: a100, hourly_price: 1.8, set: {sweep.batch_sizes: [3, 5, 6], sweep.requests: 12}}
    - {card: h100, hourly_price: 2.5, set: {sweep.batch_sizes: [8, 12, 16], sweep.requests: 28}}
generation_params: {best_of: 8, max_input_tokens: 1024, max_output_tokens: 64}
stress: {requests: 3}
sweep: {slo: 3.7s}
