package: openapi
output: server.gen.go
generate: {models: true, chi-server: true, strict-server: true}
compatibility: {always-prefix-enum-values: true}
output-options:
  skip-prune: true
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [GPU, GPUs, CPUs, PID]
  exclude-tags: [dashboard]
