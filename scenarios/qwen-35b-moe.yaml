# A 35B Qwen mixture of experts in FP8, with the settings of the Chaiverse submission pages, which name no card for it.
# The pods take the quantized weights from your bucket:
#   bench run qwen-35b-moe --set deploy.kubernetes.bucket=s3://BUCKET/bench --set deploy.kubernetes.forward_credentials=true
name: qwen-35b-moe
model: Qwen/Qwen3.5-35B-A3B
quantize: {mode: fp8}
deploy:
  target: kserve
  engine: vllm
  args: [--language-model-only]
  ready_timeout: 20m
  gpus: [h100]
generation_params:
  temperature: 1.0
  top_p: 1.0
  min_p: 0.0
  top_k: 40
  presence_penalty: 0.8
  frequency_penalty: 0.0
  stopping_words: ["<|assistant|>", "<|im_end|>", "</s>", "<|user|>", "####"]
  max_input_tokens: 2048
  best_of: 16
  max_output_tokens: 80
formatter:
  memory_template: "<|im_start|>system\n{bot_name}'s persona: {memory}<|im_end|>\n"
  prompt_template: ""
  bot_template: "<|im_start|>assistant\n{bot_name}: {message}<|im_end|>\n"
  user_template: "<|im_start|>user\n{message}<|im_end|>\n"
  response_template: "<|im_start|>assistant\n{bot_name}:"
  truncate_by_message: true
sweep: {batch_sizes: [1, 2, 4, 8, 12, 16], requests: 200, slo: 3.7s}
