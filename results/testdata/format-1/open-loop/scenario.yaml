name: open
model: tiny-1b
quantize:
  mode: none
deploy:
  target: sim
  sim:
    ttft: 50ms
    itl: 10ms
    faults: ['error:first=1']
generation_params:
  temperature: 1.0
  top_p: 1.0
  min_p: 0.0
  top_k: 40
  presence_penalty: 0.0
  frequency_penalty: 0.0
  max_input_tokens: 32
  best_of: 1
  max_output_tokens: 4
formatter:
  memory_template: "{bot_name}'s Persona: {memory}\n####\n"
  prompt_template: "{prompt}\n<START>\n"
  bot_template: "{bot_name}: {message}\n"
  user_template: "{user_name}: {message}\n"
  response_template: '{bot_name}:'
  truncate_by_message: false
workload:
  output: forced
  stream: true
  seed: 0
stress:
  requests: 2
  timeout: 20s
  attempts: 3
  retry_delay: 0s
  max_failures: 0
  concurrency: 1
sweep:
  batch_sizes: auto
  max_batch_size: 64
  rates: [5.0, 10.0]
  arrival: poisson
  requests: 6
  timeout: 2m0s
  limits:
    ttft_p90: 200ms
  slo: 0s
  repeats: 2
  max_failure_rate: 0.01
score:
  samples: 5000
  prompts: 48
  tokens: 32
  concurrency: 8
  timeout: 2m0s
