{% set flannel = spec.networking.flannel %}
patches:
- kind: ConfigMap
  metadata: {name: kube-flannel-cfg}
  data:
    net-conf.json: {{ {"Network": spec.podCIDR, "Backend": {"Type": flannel.backend} } | tojson }}
- kind: DaemonSet
  metadata: {name: kube-flannel-ds}
  spec:
    template:
      spec:
        tolerations: [{operator: Exists}]
        containers:
        - name: kube-flannel
          env: {{ env(api) }}
          # Upstream's health port, 8081, is where kops manifests often put etcd's metrics.
          ports: [{name: healthz, containerPort: 8471}]
          args+: {{ flags({"healthz-port": 8471, "iptables-resync": flannel.iptablesResyncSeconds}) }}
          {% if flannel.backend == "udp" %}
          # For /dev/net/tun.
          securityContext: {privileged: true}
          {% endif %}
