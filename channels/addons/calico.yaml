{% set calico = spec.networking.calico %}
{% set vxlan = calico.encapsulationMode == "vxlan" %}
{% set typha = calico.typhaReplicas > 0 %}
patches:
- kind: ConfigMap
  metadata: {name: calico-config}
  data:
    calico_backend: {{ "vxlan" if vxlan else "bird" }}
    typha_service_name: {{ "calico-typha" if typha else "none" }}
    veth_mtu: {{ (calico.mtu or 0) | string }}
    {% if calico.allowIPForwarding %}
    {% set plugin = {
      "type": "calico",
      "datastore_type": "kubernetes",
      "nodename": "__KUBERNETES_NODE_NAME__",
      "mtu": calico.mtu or 0,
      "ipam": {"type": "calico-ipam"},
      "policy": {"type": "k8s"},
      "kubernetes": {"kubeconfig": "__KUBECONFIG_FILEPATH__"},
      "container_settings": {"allow_ip_forwarding": true},
    } %}
    {% set ports = {"type": "portmap", "snat": true, "capabilities": {"portMappings": true} } %}
    cni_network_config: {{ {"name": "k8s-pod-network", "cniVersion": "1.0.0", "plugins": [plugin, ports]} | tojson }}
    {% endif %}
- kind: DaemonSet
  metadata: {name: calico-node}
  spec:
    template:
      spec:
        containers:
        - name: calico-node
          env: {{ env({
            "CALICO_IPV4POOL_CIDR": spec.podCIDR,
            "CALICO_IPV4POOL_IPIP": "Never" if vxlan else calico_mode,
            "CALICO_IPV4POOL_VXLAN": calico_mode if vxlan else "Never",
            "IP_AUTODETECTION_METHOD": calico.ipv4AutoDetectionMethod or "kubernetes-internal-ip",
            "FELIX_BPFENABLED": calico.bpfEnabled,
            "FELIX_BPFEXTERNALSERVICEMODE": calico.bpfExternalServiceMode,
            "FELIX_BPFKUBEPROXYIPTABLESCLEANUPENABLED": calico.bpfKubeProxyIptablesCleanupEnabled,
            "FELIX_BPFLOGLEVEL": calico.bpfLogLevel,
            "FELIX_CHAININSERTMODE": calico.chainInsertMode,
            "FELIX_IPTABLESBACKEND": calico.iptablesBackend,
            "FELIX_LOGSEVERITYSCREEN": calico.logSeverityScreen,
            "FELIX_NFTABLESMODE": calico.nftablesMode,
            "FELIX_PROMETHEUSGOMETRICSENABLED": calico.prometheusGoMetricsEnabled,
            "FELIX_PROMETHEUSMETRICSENABLED": calico.prometheusMetricsEnabled,
            "FELIX_PROMETHEUSMETRICSPORT": calico.prometheusMetricsPort,
            "FELIX_PROMETHEUSPROCESSMETRICSENABLED": calico.prometheusProcessMetricsEnabled,
            "FELIX_WIREGUARDENABLED": calico.wireguardEnabled,
          }) }}
          resources:
            requests:
              cpu: {{ calico.cpuRequest or "100m" }}
              memory: 128Mi
          {% if vxlan %}
          # There is no BGP daemon to ask.
          livenessProbe: {exec: {command: [/bin/calico-node, -felix-live]}}
          readinessProbe: {exec: {command: [/bin/calico-node, -felix-ready]}}
          {% endif %}
- kind: Deployment
  metadata: {name: calico-kube-controllers}
  spec:
    template:
      spec:
        containers:
        - name: calico-kube-controllers
          resources: {requests: {cpu: 10m, memory: 48Mi}}
{% if typha %}
- kind: Deployment
  metadata: {name: calico-typha}
  spec:
    replicas: {{ calico.typhaReplicas }}
    template:
      spec:
        containers:
        - name: calico-typha
          resources: {requests: {cpu: 50m, memory: 64Mi}}
          env: {{ env({
            "TYPHA_PROMETHEUSMETRICSENABLED": calico.typhaPrometheusMetricsEnabled,
            "TYPHA_PROMETHEUSMETRICSPORT": calico.typhaPrometheusMetricsPort or 9093,
          }) }}
{% else %}
{% for kind in ["Deployment", "PodDisruptionBudget", "Service"] %}
- {kind: {{ kind }}, metadata: {name: calico-typha}, $delete: true}
{% endfor %}
{% endif %}
objects:
# Upstream's pods read this to reach the API while no Service works yet.
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: kubernetes-services-endpoint}
  data: {{ api }}
