# The replicas keep nothing: all state, their certificate too, is in Postgres.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: server}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: server}
      containers:
        - name: server
          image: rankyard-server
          # Add --storage=s3://BUCKET/KEY, or checkpoints stay on the agents' volumes.
          args: [server, "--listen=0.0.0.0:7420", --tls, --no-first-token]
          env:
            - name: RANKYARD_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: database, key: url}
          ports:
            - {name: https, containerPort: 7420}
          # /healthz fails while Postgres is down, which no restart would mend. So it decides readiness alone.
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  selector: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: server}
  ports:
    - {name: https, port: 7420, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: server}
