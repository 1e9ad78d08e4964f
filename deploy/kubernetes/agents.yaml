# Each pod is a node. A StatefulSet keeps its name, and the volume with its credential, from one start to the next.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  replicas: 2
  serviceName: agent
  podManagementPolicy: Parallel
  # A pod takes its runners with it, so you choose when each is replaced: drain it, then delete it.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: agent}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true # makes the pause container PID 1, which reaps what a killed runner leaves
      securityContext:
        runAsNonRoot: true
        fsGroup: 7420
        fsGroupChangePolicy: OnRootMismatch # or each start would loosen the mode of every file
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: agent
          image: rankyard-agent
          # Without GPUs, add --slots: an agent would count the machine's cores, not the pod's.
          args: [agent, "--server=https://server:7420", --dir=/home/rankyard/node, --advertise=$(POD_IP)]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: RANKYARD_FINGERPRINT
              valueFrom:
                secretKeyRef: {name: join, key: fingerprint}
            - name: RANKYARD_TOKEN
              valueFrom:
                secretKeyRef: {name: join, key: token}
          resources:
            requests: {cpu: "8", memory: 64Gi}
            limits: {nvidia.com/gpu: 8} # these become the node's slots
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/rankyard}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory # for NCCL and PyTorch's DataLoader
          emptyDir: {medium: Memory}
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 200Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: agent
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: rankyard, app.kubernetes.io/component: agent}
