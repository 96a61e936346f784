modle: org/model
batch_sizes: [1, 2]
quantize: {mode: q4km}
deploy:
  target: local
  engine: vlm
  gpus: [a100, h1000, {card: a6000, count: -1, set: {sweep.slo: soon, sweep.repeats: 0}}]
  kubernetes: {namespace: perf}
  args: --threads 2
variants:
  hot: {generation_params.temperatur: 2, generation_params.top_p: 0}
generation_params:
  max_tokens: 64
  temperature: .nan
  best_of: many
formatter: {user_template: "{user}: {message}"}
workload:
  dataset: /absent/chats.jsonl
  headers: {X-Team: "a\nb", "Authorization Bearer hunter2": ""}
stress:
  requests: 0
  timeout: -1s
  timeout: 2s
sweep:
  batch_sizes: [1, 1, 100001, 024]
  requests: 10
  duration: 1m
