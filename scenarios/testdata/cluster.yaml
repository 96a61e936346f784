x-long: &long
  generation_params.max_input_tokens: 2048
  sweep.slo: 5
name: café
model: org/model-24B
revision: 1.10
quantize: {mode: FP8}
publish: {s3: "s3://models/bench", hub: my-org}
deploy:
  target: kserve
  args: [--max-num-seqs, 256]
  url: "https://{service}.models.example.com"
  env: {VLLM_LOGGING_LEVEL: DEBUG}
  gpus:
    - a6000
    - {card: h100, count: 2, hourly_price: 2.5, set: {sweep.batch_sizes: [1, 8], sweep.slo: 2s}}
  kubernetes:
    namespace: perf
    node_selector: {example.com/pool: fast}
    tolerations: [{key: gpu, operator: Exists}]
    patch: {spec: {replicas: 1, share: 2.0, label: "1", gone: null, flags: [true], empty: {}}}
variants:
  long:
    <<: *long
    sweep.slo: 6s
    quantize: {mode: none}
    formatter.bot_template: "{bot_name}: {message} #\n"
    deploy.env: {EXTRA: "null"}
  fp8:
generation_params: {best_of: 8, temperature: 0, stopping_words: ["\n", "You:", "</s>"]}
formatter: {memory_template: "", truncate_by_message: true}
workload: {stream: false}
stress: {timeout: 1m30s, retry_delay: 0}
sweep: {batch_sizes: [1, 3, 5], requests: 200}
gate: {require: ["throughput_3p7s>=1.3"]}
