# PyTorch and NCCL listen on any port and check no credential, so only agents may reach agents.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agents
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: agent}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: agent}
