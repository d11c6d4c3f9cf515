# Each is laid over the spec of the cluster in tests.rs.
calico-bpf:
  kubeProxy: {enabled: false}
  networking:
    calico: {bpfEnabled: true, encapsulationMode: vxlan, wireguardEnabled: true}
  kubeDNS:
    nodeLocalDNS: {enabled: true, cpuRequest: 30m, memoryRequest: 6Mi}
  certManager: {enabled: true}
  metricsServer: {enabled: true}
  cloudConfig:
    openstack:
      router: {externalNetwork: outside}
      blockStorage: {createStorageClass: false, csiTopologySupport: true, clusterName: volumes}
      loadbalancer: {provider: ovn, floatingNetworkID: chosen-id, manageSecurityGroups: true}
      monitor: {delay: 1m, timeout: 10s, maxRetries: 3}
      network: {publicNetworkNames: [outside, "semi;colon"]}
calico-typha:
  networking:
    calico: {typhaReplicas: 2, mtu: 1400, allowIPForwarding: true, cpuRequest: 100m}
  kubeProxy: {proxyMode: ipvs, memoryLimit: 200Mi}
  kubeDNS:
    upstreamNameservers: [192.0.2.53]
    stubDomains: {corp.test: ["192.0.2.54:5353", 192.0.2.55]}
    nodeLocalDNS: {enabled: true}
  certManager: {enabled: true, defaultIssuer: acme, nameservers: ["192.0.2.53:53"]}
  metricsServer: {enabled: true, insecure: true}
  useHostCertificates: true
  cloudControllerManager:
    clusterName: "123"
    controllers: ["*", -route]
    leaderElection: {leaderElectLeaseDuration: 1m}
  cloudConfig:
    openstack:
      blockStorage: {metricsEnabled: true, ignore-volume-az: true}
cilium:
  networking:
    cilium: {enableNodePort: true}
cilium-everything:
  certManager: {enabled: true}
  networking:
    cilium:
      agentPodAnnotations: {team: "a: b"}
      agentPrometheusPort: 9191
      bpfCTGlobalAnyMax: 262144
      bpfCTGlobalTCPMax: 1048576
      bpfLBAlgorithm: maglev
      bpfLBMaglevTableSize: "16381"
      bpfLBMapMax: 131072
      bpfLBSock: true
      bpfLBSockHostNSOnly: true
      bpfNATGlobalMax: 524288
      bpfNeighGlobalMax: 524289
      bpfPolicyMapMax: 8192
      clusterID: 7
      clusterName: blue
      cniExclusive: false
      debug: true
      disableEndpointCRD: true
      enableBPFMasquerade: true
      enableEncryption: true
      enableEndpointHealthChecking: false
      enableHostFirewall: true
      enableLocalRedirectPolicy: true
      enableNodePort: true
      enablePolicy: always
      enablePrometheusMetrics: true
      enableServiceTopology: true
      enableUnreachableRoutes: true
      encryptionType: wireguard
      extraConfig: {debug-verbose: flow, monitor-aggregation-interval: 9s}
      hubble: {enabled: true, metrics: [dns, drop]}
      identityChangeGracePeriod: 7s
      ingress: {enabled: true, defaultLoadBalancerMode: shared, loadBalancerAnnotationPrefixes: a.test b.test}
      ipam: cluster-pool
      metrics: [+cilium_bpf_map_pressure]
      monitorAggregation: low
      nodeEncryption: true
      preallocateBPFMaps: true
      toFqdnsDnsRejectResponseCode: nameError
      tunnel: geneve
flannel:
  networking:
    flannel: {iptablesResyncSeconds: 9}
  nodeProblemDetector: {enabled: true}
  snapshotController: {enabled: true, installDefaultClass: true}
  metricsServer: {enabled: true}
own-cni:
  networking: {cni: {}}
  addons:
  - manifest: https://me:password@addons.test/cni.yaml?signature=secret
  - manifest: swift://addons/index.yaml
