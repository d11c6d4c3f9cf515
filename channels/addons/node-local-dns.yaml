{% set dns = spec.kubeDNS %}
{% set local = dns.nodeLocalDNS %}
{% set corefile %}{% include "node-local-dns.Corefile" %}{% endset %}
objects:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: node-local-dns}
  data:
    Corefile.base: {{ local.externalCoreFile or (corefile ~ (local.additionalConfig or "")) }}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: node-local-dns, labels: {k8s-app: node-local-dns}}
  spec:
    selector: {matchLabels: {k8s-app: node-local-dns}}
    updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
    template:
      metadata:
        labels: {k8s-app: node-local-dns}
        annotations: {{ local.podAnnotations }}
      spec:
        automountServiceAccountToken: false
        priorityClassName: system-node-critical
        hostNetwork: true
        dnsPolicy: Default
        tolerations: [{operator: Exists}]
        containers:
        - name: node-cache
          image: {{ local.image or image }}
          # Kubelets hand out the local address, so no packet filter has to redirect to it.
          args: {{ flags({"localip": local.localIP, "conf": "/etc/Corefile", "setupiptables": false}) }}
          resources:
            requests:
              cpu: {{ local.cpuRequest or "25m" }}
              memory: {{ local.memoryRequest or "5Mi" }}
          livenessProbe:
            httpGet: {host: {{ local.localIP }}, path: /health, port: 3989}
            initialDelaySeconds: 60
            timeoutSeconds: 5
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts:
          - {name: config, mountPath: /etc/coredns, readOnly: true}
          - {name: stubs, mountPath: /etc/kube-dns, readOnly: true}
          - {name: xtables-lock, mountPath: /run/xtables.lock}
        volumes:
        - {name: config, configMap: {name: node-local-dns}}
        - {name: stubs, emptyDir: {}}
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
