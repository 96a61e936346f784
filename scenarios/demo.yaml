# A 24B model on three simulated cards, side by side. It needs no model, server or GPU.
# The A6000 and A100 are fitted to published sweeps of one engine, and the H100 to other engines, so do not compare them. The prices are illustrative.
name: demo
model: mistralai/Mistral-Small-24B-Instruct-2501
quantize: {mode: fp8}
deploy:
  target: sim
  # The simulator runs this many times as fast as the clock, and every figure is in simulated seconds.
  sim: {speed: 8}
  gpus:
    - {card: a6000, hourly_price: 0.6}
    - {card: a100, hourly_price: 1.8}
    # It makes six times the tokens, which a small machine cannot time as fast.
    - {card: h100, hourly_price: 2.5, set: {deploy.sim.speed: 4}}
generation_params: {best_of: 8, max_input_tokens: 1024, max_output_tokens: 64}
sweep: {slo: 3.7s}
