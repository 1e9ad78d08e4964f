apiVersion: v1
kind: Namespace
metadata:
  name: rankyard
  labels:
    pod-security.kubernetes.io/enforce: restricted
