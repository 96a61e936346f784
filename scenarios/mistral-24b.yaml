# A 24B Mistral in FP8 on three cards, with the settings of the Chaiverse submission pages' A6000 sweep.
# The pods take the quantized weights from your bucket:
#   bench run mistral-24b --set deploy.kubernetes.bucket=s3://BUCKET/bench --set deploy.kubernetes.forward_credentials=true
name: mistral-24b
model: mistralai/Mistral-Small-24B-Instruct-2501
quantize: {mode: fp8}
deploy:
  target: kserve
  engine: vllm
  ready_timeout: 20m
  gpus:
    - {card: a6000, set: {sweep.batch_sizes: [1, 2, 3, 4, 5]}}
    - a100
    - {card: h100, set: {sweep.batch_sizes: [1, 5, 10, 16, 24, 32]}}
generation_params:
  temperature: 1.0
  top_p: 1.0
  min_p: 0.0
  top_k: 40
  presence_penalty: 0.0
  frequency_penalty: 0.0
  stopping_words: ["You:", "</s>", "####\n", "####", "\n"]
  max_input_tokens: 1024
  best_of: 8
  max_output_tokens: 64
formatter:
  memory_template: ""
  prompt_template: ""
  bot_template: "{bot_name}: {message}</s>\n"
  user_template: "You: {message}\n"
  response_template: "{bot_name}:"
  truncate_by_message: true
sweep: {batch_sizes: [1, 3, 5, 6, 8, 10], requests: 200, slo: 3.7s}
