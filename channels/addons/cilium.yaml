{% set cilium = spec.networking.cilium %}
{% set ingress = cilium.ingress %}
{% set native = cilium.tunnel == "disabled" %}
values:
  k8sServiceHost: {{ api.KUBERNETES_SERVICE_HOST }}
  k8sServicePort: {{ api.KUBERNETES_SERVICE_PORT }}
  kubeProxyReplacement: {{ cilium.enableNodePort or not kube_proxy }}
  routingMode: {{ "native" if native else "tunnel" }}
  tunnelProtocol: {{ none if native else cilium.tunnel }}
  ipv4NativeRoutingCIDR: {{ spec.podCIDR if native else none }}
  autoDirectNodeRoutes: {{ native if cilium.autoDirectNodeRoutes is none else cilium.autoDirectNodeRoutes }}
  ipam:
    mode: {{ cilium.ipam or "kubernetes" }}
    operator:
      clusterPoolIPv4PodCIDRList: [{{ spec.podCIDR }}]
      clusterPoolIPv4MaskSize: {{ spec.kubeControllerManager | get("nodeCIDRMaskSize") }}
  nodePort:
    range: {{ (spec.kubeAPIServer | get("serviceNodePortRange") or "30000-32767") | replace("-", ",") }}
  cluster: {name: {{ cilium.clusterName }}, id: {{ cilium.clusterID }}}
  cni: {chainingMode: {{ cilium.chainingMode }}, exclusive: {{ cilium.cniExclusive }}}
  debug: {enabled: {{ cilium.debug }}}
  disableEndpointCRD: {{ cilium.disableEndpointCRD }}
  dnsProxy: {dnsRejectResponseCode: {{ cilium.toFqdnsDnsRejectResponseCode }}}
  enableIPv4Masquerade: {{ not cilium.disableMasquerade }}
  encryption:
    enabled: {{ cilium.enableEncryption }}
    type: {{ cilium.encryptionType }}
    nodeEncryption: {{ cilium.nodeEncryption }}
  endpointHealthChecking: {enabled: {{ cilium.enableEndpointHealthChecking }}}
  hostFirewall: {enabled: {{ cilium.enableHostFirewall }}}
  identityAllocationMode: {{ cilium.identityAllocationMode }}
  identityChangeGracePeriod: {{ cilium.identityChangeGracePeriod }}
  l7Proxy: {{ cilium.enableL7Proxy }}
  loadBalancer:
    algorithm: {{ cilium.bpfLBAlgorithm }}
    serviceTopology: {{ cilium.enableServiceTopology }}
  localRedirectPolicies: {enabled: {{ cilium.enableLocalRedirectPolicy }}}
  maglev: {tableSize: {{ cilium.bpfLBMaglevTableSize }}}
  podAnnotations: {{ cilium.agentPodAnnotations }}
  policyEnforcementMode: {{ cilium.enablePolicy }}
  prometheus:
    enabled: {{ cilium.enablePrometheusMetrics }}
    port: {{ cilium.agentPrometheusPort or 9090 }}
    metrics: {{ cilium.metrics or none }}
  resources:
    requests:
      cpu: {{ cilium.cpuRequest or "25m" }}
      memory: {{ cilium.memoryRequest or "128Mi" }}
  socketLB:
    enabled: {{ cilium.bpfLBSock or cilium.enableHostReachableServices }}
    hostNamespaceOnly: {{ cilium.bpfLBSockHostNSOnly or none }}
  bpf:
    ctAnyMax: {{ cilium.bpfCTGlobalAnyMax }}
    ctTcpMax: {{ cilium.bpfCTGlobalTCPMax }}
    lbMapMax: {{ cilium.bpfLBMapMax }}
    masquerade: {{ cilium.enableBPFMasquerade }}
    monitorAggregation: {{ cilium.monitorAggregation }}
    natMax: {{ cilium.bpfNATGlobalMax }}
    neighMax: {{ cilium.bpfNeighGlobalMax }}
    policyMapMax: {{ cilium.bpfPolicyMapMax }}
    preallocateMaps: {{ cilium.preallocateBPFMaps }}
  extraConfig: {{ cilium.extraConfig }}
  envoy: {resources: {requests: {cpu: 10m, memory: 32Mi}}}
  operator:
    resources: {requests: {cpu: 25m, memory: 128Mi}}
    replicas: {{ [control_planes, 2] | min }}
    nodeSelector: {node-role.kubernetes.io/control-plane: ""}
    tolerations: [{operator: Exists, effect: NoSchedule}]
    podAnnotations: {{ cilium.operatorPodAnnotations }}
  ingressController:
    enabled: {{ ingress.enabled }}
    enforceHttps: {{ ingress.enforceHttps }}
    loadbalancerMode: {{ ingress.defaultLoadBalancerMode }}
    ingressLBAnnotationPrefixes: {{ (ingress.loadBalancerAnnotationPrefixes | split | list) if ingress.loadBalancerAnnotationPrefixes else none }}
    secretsNamespace: {sync: {{ ingress.enableSecretsSync }}}
    service: {name: {{ ingress.sharedLoadBalancerServiceName }}}
  gatewayAPI:
    enabled: {{ cilium.gatewayAPI.enabled }}
    gatewayClass: {create: "true"}
    secretsNamespace: {sync: {{ cilium.gatewayAPI.enableSecretsSync }}}
  hubble:
    peerService: {clusterDomain: {{ spec.clusterDNSDomain }}}
    enabled: {{ cilium.hubble.enabled }}
    relay:
      enabled: {{ cilium.hubble.enabled }}
      resources: {requests: {cpu: 10m, memory: 32Mi}}
    metrics: {enabled: {{ cilium.hubble.metrics or none }}}
    # Helm's own certificates would be new at every rendering, and never renewed.
    tls:
      auto:
        method: certmanager
        certManagerIssuerRef: {group: cert-manager.io, kind: Issuer, name: hubble-ca}
patches:
- kind: ConfigMap
  metadata: {name: cilium-config}
  data:
    enable-unreachable-routes: {{ "true" if cilium.enableUnreachableRoutes else none }}
{% if cilium.hubble.enabled %}
objects:
- apiVersion: cert-manager.io/v1
  kind: Issuer
  metadata: {name: hubble-self-signed}
  spec: {selfSigned: {}}
- apiVersion: cert-manager.io/v1
  kind: Certificate
  metadata: {name: hubble-ca}
  spec:
    isCA: true
    commonName: hubble-ca
    secretName: hubble-ca
    duration: 87600h
    privateKey: {rotationPolicy: Never}
    issuerRef: {name: hubble-self-signed}
- apiVersion: cert-manager.io/v1
  kind: Issuer
  metadata: {name: hubble-ca}
  spec: {ca: {secretName: hubble-ca}}
{% endif %}
