# A 31B Gemma, unquantized, with the settings of the Chaiverse submission pages, which name no card for it.
# The engine downloads the weights. The load's samples come back through your bucket:
#   bench run gemma-31b --set deploy.kubernetes.bucket=s3://BUCKET/bench --set deploy.kubernetes.forward_credentials=true
name: gemma-31b
model: google/gemma-4-31B-it
quantize: {mode: none}
deploy:
  target: kserve
  engine: vllm
  args: [--language-model-only]
  ready_timeout: 20m
  gpus: [h100]
generation_params:
  temperature: 1.0
  top_p: 0.95
  min_p: 0.0
  top_k: 40
  presence_penalty: 0.0
  frequency_penalty: 0.0
  stopping_words: ["###", "<|turn>", "</s>", "You:", "<turn|>", "<|im_start|>", "<|redacted_im_end|>"]
  max_input_tokens: 2048
  best_of: 8
  max_output_tokens: 80
formatter:
  memory_template: "<bos><|turn>system\n{bot_name}'s persona: {memory} <turn|>\n"
  prompt_template: ""
  bot_template: "<|turn>model\n{bot_name}: {message}<turn|>\n"
  user_template: "<|turn>user\n{message}<turn|>\n"
  response_template: "<|turn>model\n<|channel>thought\n<channel|>{bot_name}:"
  truncate_by_message: true
sweep: {batch_sizes: [1, 2, 3, 4, 6], requests: 200, slo: 3.7s}
