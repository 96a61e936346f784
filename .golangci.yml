version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, misspell, nilerr, revive, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '_test\.go$|internal/host/cards/|internal/dev/fit/'}
  settings:
    forbidigo:
      forbid:
        - {pattern: '^gpu\.(Lookup|Catalog)$', msg: "it lacks the user's own cards; use internal/host/cards"}
    depguard:
      # Imports point one way; docs/architecture.md draws it. Tests may import upwards.
      rules:
        leaves:
          list-mode: lax
          files: ["**/results/*.go", "**/gpu/*.go", "!$test"]
          allow: [github.com/servebench/servebench/internal/engine, github.com/servebench/servebench/internal/io/timespan, github.com/servebench/servebench/internal/io/runpath, github.com/servebench/servebench/internal/io/spill, github.com/servebench/servebench/internal/io/textfile, github.com/servebench/servebench/internal/predict/workspace, github.com/servebench/servebench/internal/secret, github.com/servebench/servebench/internal/suggest]
          deny:
            - {pkg: github.com/servebench/servebench, desc: results and gpu import only the few packages that are allowed here}
        report:
          list-mode: lax
          files: ["**/report/*.go", "!$test"]
          allow: [github.com/servebench/servebench/internal/report, github.com/servebench/servebench/internal/contrast, github.com/servebench/servebench/internal/io/runpath, github.com/servebench/servebench/internal/io/spill, github.com/servebench/servebench/results, github.com/servebench/servebench/internal/io/texttable, github.com/servebench/servebench/internal/io/outfile, github.com/servebench/servebench/internal/secret]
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
          allow: [github.com/servebench/servebench/results, github.com/servebench/servebench/loadgen, github.com/servebench/servebench/internal/io/runfile, github.com/servebench/servebench/internal/io/spill]
          deny:
            - {pkg: github.com/servebench/servebench, desc: profiles imports only loadgen and results and the writer of samples}
        load-is-plain:
          files: ["**/loadgen/**/*.go", "**/loadgen/*.go", "**/profiles/*.go"]
          deny:
            - {pkg: go.yaml.in, desc: loadgen and profiles know nothing of YAML}
            - {pkg: k8s.io, desc: loadgen and profiles know nothing of Kubernetes}
            - {pkg: golang.org/x/term, desc: loadgen and profiles know nothing of terminals}
        # Each layer may be imported only by itself and by those before it.
        gate:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/gate", desc: imports point down the layers of docs/architecture.md}
        tune:
          files: ["$all", "!$test", "!**/cmd/**"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/tune", desc: imports point down the layers of docs/architecture.md}
        pipeline:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**", "!**/servebench.go", "!**/internal/pipeline/**"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/pipeline", desc: imports point down the layers of docs/architecture.md}
        target:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**", "!**/servebench.go", "!**/internal/pipeline/**", "!**/internal/target/**"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/target$", desc: imports point down the layers of docs/architecture.md}
            - {pkg: "github.com/servebench/servebench/internal/target/targets", desc: imports point down the layers of docs/architecture.md}
            - {pkg: "github.com/servebench/servebench/internal/target/cluster", desc: imports point down the layers of docs/architecture.md}
        measure:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**", "!**/servebench.go", "!**/internal/pipeline/**", "!**/internal/target/**", "!**/internal/measure/**"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/measure", desc: imports point down the layers of docs/architecture.md}
        scoring:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**", "!**/servebench.go", "!**/internal/pipeline/**", "!**/internal/target/**", "!**/internal/measure/**", "!**/internal/scoring/*.go"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/scoring$", desc: imports point down the layers of docs/architecture.md}
        endpoint:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**", "!**/servebench.go", "!**/internal/pipeline/**", "!**/internal/target/**", "!**/internal/measure/**", "!**/internal/scoring/*.go", "!**/internal/endpoint/*.go"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/endpoint$", desc: imports point down the layers of docs/architecture.md}
        plan:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**", "!**/servebench.go", "!**/internal/pipeline/**", "!**/internal/target/**", "!**/internal/measure/**", "!**/internal/scoring/*.go", "!**/internal/endpoint/*.go", "!**/internal/plan/**", "!**/internal/predict/*.go"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/plan$", desc: imports point down the layers of docs/architecture.md}
        runstore:
          files: ["$all", "!$test", "!**/cmd/**", "!**/internal/tune/**", "!**/internal/gate/**", "!**/servebench.go", "!**/internal/pipeline/**", "!**/internal/target/**", "!**/internal/measure/**", "!**/internal/scoring/*.go", "!**/internal/endpoint/*.go", "!**/internal/plan/**", "!**/internal/predict/*.go", "!**/internal/runstore/**", "!**/internal/weights/*.go"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/runstore", desc: imports point down the layers of docs/architecture.md}
            - {pkg: "github.com/servebench/servebench/internal/weights$", desc: imports point down the layers of docs/architecture.md}
            - {pkg: "github.com/servebench/servebench/scenarios", desc: imports point down the layers of docs/architecture.md}
        one-target:
          files: ["$all", "!$test", "!**/internal/target/targets/**", "!**/internal/target/remote/**"]
          deny:
            - {pkg: "github.com/servebench/servebench/internal/target/ssh", desc: nothing outside target knows which target it has}
            - {pkg: "github.com/servebench/servebench/internal/target/slurm", desc: nothing outside target knows which target it has}
            - {pkg: "github.com/servebench/servebench/internal/target/attach", desc: nothing outside target knows which target it has}
            - {pkg: "github.com/servebench/servebench/internal/target/local", desc: nothing outside target knows which target it has}
            - {pkg: "github.com/servebench/servebench/internal/target/simulator", desc: nothing outside target knows which target it has}
        pipeline-knows-no-cluster:
          files: ["**/internal/pipeline/**", "**/internal/tune/**", "**/internal/gate/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/target/cluster, desc: nothing outside target knows which target it has}
        testbed:
          files: ["$all", "!**/internal/dev/testbed/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/dev/testbed, desc: the testbed is for tests}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
