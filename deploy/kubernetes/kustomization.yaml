# See docs/kubernetes.md, which also makes the two secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rankyard
resources:
  - namespace.yaml
  - server.yaml
  - agents.yaml
  - network-policy.yaml
images: # built from the Dockerfile, and pushed to your own registry
  - {name: rankyard-server, newName: registry.example.com/rankyard-server, newTag: "1"}
  - {name: rankyard-agent, newName: registry.example.com/rankyard-agent, newTag: "1"}
