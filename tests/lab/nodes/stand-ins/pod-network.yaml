# The CNI that the lab's cluster brings itself, through `spec.addons`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pod-network, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pod-network}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pod-network}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pod-network}
subjects: [{kind: ServiceAccount, name: pod-network, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: pod-network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: pod-network}}
  template:
    metadata: {labels: {app: pod-network}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: pod-network
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: pod-network
          image: 192.0.2.2:5000/stand-ins
          command: [python3.11, /programs/pod_network.py]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts:
            - {name: config, mountPath: /etc/cni/net.d}
            - {name: iptables-lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: config, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: iptables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
