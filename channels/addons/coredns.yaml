{% set dns = spec.kubeDNS %}
{% set corefile %}{% include "coredns.Corefile" %}{% endset %}
objects:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: coredns}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kopstack:coredns"}
  rules:
  - {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kopstack:coredns"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kopstack:coredns"}
  subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: coredns}
  data:
    Corefile: {{ dns.externalCoreFile or corefile }}
- apiVersion: v1
  kind: Service
  metadata:
    name: kube-dns
    labels: {k8s-app: kube-dns, kubernetes.io/cluster-service: "true", kubernetes.io/name: CoreDNS}
  spec:
    clusterIP: {{ dns.serverIP }}
    selector: {k8s-app: kube-dns}
    ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
    - {name: metrics, port: 9153, protocol: TCP}
{# A lone worker could never be drained, since its pods have nowhere else to go. #}
{% if has_several_workers %}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: coredns}
  spec:
    maxUnavailable: 1
    unhealthyPodEvictionPolicy: AlwaysAllow
    selector: {matchLabels: {k8s-app: kube-dns}}
{% endif %}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: coredns, labels: {k8s-app: kube-dns}}
  spec:
    replicas: {{ dns_replicas }}
    selector: {matchLabels: {k8s-app: kube-dns}}
    template:
      metadata:
        labels: {k8s-app: kube-dns}
        annotations: {{ dns.podAnnotations }}
      spec:
        serviceAccountName: coredns
        priorityClassName: system-cluster-critical
        dnsPolicy: Default
        tolerations: {{ dns.tolerations or [{"key": "CriticalAddonsOnly", "operator": "Exists"}] }}
        affinity: {{ dns.affinity }}
        topologySpreadConstraints:
        {% for key in ["topology.kubernetes.io/zone", "kubernetes.io/hostname"] %}
        - topologyKey: {{ key }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {k8s-app: kube-dns}}
        {% endfor %}
        containers:
        - name: coredns
          image: {{ dns.coreDNSImage or image }}
          args: [-conf, /etc/coredns/Corefile]
          ports:
          - {name: dns, containerPort: 53, protocol: UDP}
          - {name: dns-tcp, containerPort: 53, protocol: TCP}
          - {name: metrics, containerPort: 9153, protocol: TCP}
          resources:
            requests:
              cpu: {{ dns.cpuRequest or "100m" }}
              memory: {{ dns.memoryRequest or "70Mi" }}
            limits:
              memory: {{ dns.memoryLimit }}
          livenessProbe:
            httpGet: {path: /health, port: 8080}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 5
            timeoutSeconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
          volumeMounts: [{name: config, mountPath: /etc/coredns, readOnly: true}]
        volumes: [{name: config, configMap: {name: coredns}}]
