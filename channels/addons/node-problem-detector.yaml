{% set settings = spec.nodeProblemDetector %}
objects:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: node-problem-detector}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kopstack:node-problem-detector"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-problem-detector"}
  subjects: [{kind: ServiceAccount, name: node-problem-detector, namespace: kube-system}]
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: node-problem-detector, labels: {k8s-app: node-problem-detector}}
  spec:
    selector: {matchLabels: {k8s-app: node-problem-detector}}
    updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
    template:
      metadata: {labels: {k8s-app: node-problem-detector}}
      spec:
        serviceAccountName: node-problem-detector
        priorityClassName: system-node-critical
        tolerations: [{operator: Exists}]
        containers:
        - name: node-problem-detector
          image: {{ settings.image or image }}
          # These files are in every release of the image that kops has named.
          command:
          - /node-problem-detector
          - --config.system-log-monitor=/config/kernel-monitor.json,/config/systemd-monitor.json
          - --config.custom-plugin-monitor=/config/kernel-monitor-counter.json,/config/systemd-monitor-counter.json
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          resources:
            requests:
              cpu: {{ settings.cpuRequest or settings.cpuLimit or "20m" }}
              memory: {{ settings.memoryRequest or settings.memoryLimit or "100Mi" }}
            limits:
              cpu: {{ settings.cpuLimit }}
              memory: {{ settings.memoryLimit }}
          # For /dev/kmsg.
          securityContext: {privileged: true}
          volumeMounts:
          - {name: log, mountPath: /var/log, readOnly: true}
          - {name: kmsg, mountPath: /dev/kmsg, readOnly: true}
          - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
        volumes:
        - {name: log, hostPath: {path: /var/log}}
        - {name: kmsg, hostPath: {path: /dev/kmsg}}
        - {name: machine-id, hostPath: {path: /etc/machine-id, type: File}}
