version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, revive, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # Imports point one way; docs/architecture.md draws it. Tests may import upwards.
      rules:
        leaves:
          list-mode: lax
          files: ["**/results/*.go", "**/gpu/*.go", "!$test"]
          allow: [github.com/servebench/servebench/internal/io/textfile, github.com/servebench/servebench/internal/secret]
          deny:
            - {pkg: github.com/servebench/servebench, desc: results and gpu import nothing of ours but the reader of text and the hiding of secrets}
        report:
          list-mode: lax
          files: ["**/report/*.go", "!$test"]
          allow: [github.com/servebench/servebench/results, github.com/servebench/servebench/internal/io/texttable, github.com/servebench/servebench/internal/io/outfile, github.com/servebench/servebench/internal/secret]
          deny:
            - {pkg: github.com/servebench/servebench, desc: a report is made from run folders alone}
        loadgen:
          list-mode: lax
          files: ["**/loadgen/**/*.go", "**/loadgen/*.go", "!$test"]
          allow: [github.com/servebench/servebench/results, github.com/servebench/servebench/internal/endpoint/routes]
          deny:
            - {pkg: github.com/servebench/servebench, desc: loadgen imports only results and routes}
        profiles:
          list-mode: lax
          files: ["**/profiles/*.go", "!$test"]
          allow: [github.com/servebench/servebench/results, github.com/servebench/servebench/loadgen]
          deny:
            - {pkg: github.com/servebench/servebench, desc: profiles imports only loadgen and results}
        load-is-plain:
          files: ["**/loadgen/**/*.go", "**/loadgen/*.go", "**/profiles/*.go"]
          deny:
            - {pkg: go.yaml.in, desc: loadgen and profiles know nothing of YAML}
            - {pkg: k8s.io, desc: loadgen and profiles know nothing of Kubernetes}
            - {pkg: golang.org/x/term, desc: loadgen and profiles know nothing of terminals}
        scenarios:
          files: ["$all", "!**/cmd/**", "!**/internal/gate/**", "!**/internal/plan/loadspec/**", "!**/internal/pipeline/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/scenarios, desc: "only cmd, the gate, loadspec and the pipeline read scenarios"}
        pipeline:
          files: ["$all", "!**/cmd/**", "!**/internal/gate/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/pipeline, desc: only cmd and the gate start pipelines}
        gate:
          files: ["$all", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/gate, desc: only cmd calls the gate}
        testbed:
          files: ["$all", "!**/internal/dev/testbed/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/dev/testbed, desc: the testbed is for tests}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
