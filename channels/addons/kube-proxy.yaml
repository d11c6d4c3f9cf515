{% set proxy = spec.kubeProxy %}
objects:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: kube-proxy}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kopstack:kube-proxy"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
  subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: kube-system}]
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: kube-proxy, labels: {k8s-app: kube-proxy}}
  spec:
    selector: {matchLabels: {k8s-app: kube-proxy}}
    template:
      metadata: {labels: {k8s-app: kube-proxy}}
      spec:
        serviceAccountName: kube-proxy
        priorityClassName: system-node-critical
        hostNetwork: true
        tolerations: [{operator: Exists}]
        containers:
        - name: kube-proxy
          image: {{ proxy | get("image") or image }}
          command: [kube-proxy, --hostname-override=$(NODE_NAME)]
          # nodeup sizes the connection table, which kube-proxy is not always allowed to do.
          args: {{ flags({
            "conntrack-max-per-core": proxy | get("conntrackMaxPerCore") or 0,
            "conntrack-min": proxy | get("conntrackMin"),
            "bind-address": proxy | get("bindAddress"),
            "cluster-cidr": proxy | get("clusterCIDR") or spec.podCIDR,
            "feature-gates": proxy | get("featureGates"),
            "ipvs-exclude-cidrs": proxy | get("ipvsExcludeCidrs"),
            "ipvs-min-sync-period": proxy | get("ipvsMinSyncPeriod"),
            "ipvs-scheduler": proxy | get("ipvsScheduler"),
            "ipvs-sync-period": proxy | get("ipvsSyncPeriod"),
            "metrics-bind-address": proxy | get("metricsBindAddress"),
            "proxy-mode": proxy | get("proxyMode"),
            "v": proxy | get("logLevel"),
          }) }}
          env: {{ env(api) + [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"} } }] }}
          resources:
            requests:
              cpu: {{ proxy | get("cpuRequest") or "50m" }}
              memory: {{ proxy | get("memoryRequest") or proxy | get("memoryLimit") or "64Mi" }}
            limits:
              cpu: {{ proxy | get("cpuLimit") }}
              memory: {{ proxy | get("memoryLimit") }}
          securityContext: {privileged: true}
          volumeMounts:
          - {name: xtables-lock, mountPath: /run/xtables.lock}
          - {name: modules, mountPath: /lib/modules, readOnly: true}
        volumes:
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
        - {name: modules, hostPath: {path: /lib/modules}}
