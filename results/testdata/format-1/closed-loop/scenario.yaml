name: closed
model: mistralai/Mistral-Small-24B-Instruct-2501
quantize:
  mode: fp8
deploy:
  target: sim
  gpus:
    - card: a100
      count: 1
      hourly_price: 1.8
generation_params:
  temperature: 1.0
  top_p: 1.0
  min_p: 0.0
  top_k: 40
  presence_penalty: 0.0
  frequency_penalty: 0.0
  max_input_tokens: 1024
  best_of: 8
  max_output_tokens: 64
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
  retry_delay: 5s
  max_failures: 0
  concurrency: 1
sweep:
  batch_sizes: [3, 5, 6]
  max_batch_size: 64
  requests: 6
  timeout: 2m0s
  slo: 3.7s
  repeats: 1
  max_failure_rate: 0.01
reward_model:
  url: http://127.0.0.1:18002/classify
score:
  judge:
    url: http://127.0.0.1:18002/v1/moderations
  samples: 4
  prompts: 48
  tokens: 32
  concurrency: 8
  timeout: 2m0s
gate:
  require: [throughput_3p7s>=1.3]
