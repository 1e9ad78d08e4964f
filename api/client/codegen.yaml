package: client
output: client.gen.go
generate: {models: true, client: true}
compatibility: {always-prefix-enum-values: true}
output-options:
  skip-prune: true
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [GPU, GPUs, CPUs, PID]
  exclude-tags: [dashboard, agents]
