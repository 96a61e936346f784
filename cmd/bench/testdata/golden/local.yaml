# The server's working folder was "$WORK"
name: small
model: $WORK/tiny
quantize:
  mode: int8
deploy:
  target: local
  engine: command
  command: [test-server, --port, '{port}']
generation_params:
  temperature: 1.0
  top_p: 1.0
  min_p: 0.0
  top_k: 40
  presence_penalty: 0.0
  frequency_penalty: 0.0
  max_input_tokens: 20
  best_of: 1
  max_output_tokens: 5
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
  batch_sizes: [1, 2]
  max_batch_size: 64
  requests: 4
  timeout: 2m0s
  slo: 3.7s
  repeats: 1
  max_failure_rate: 0.01
score:
  samples: 5000
  prompts: 48
  tokens: 32
  concurrency: 8
  timeout: 2m0s
gate:
  require: [failed<=0]
