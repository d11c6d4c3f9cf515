{% set ccm = spec.cloudControllerManager %}
{% set election = ccm | get("leaderElection") %}
{% set conf %}{% include "cloud-controller.conf" %}{% endset %}
values:
  secret: {create: false, name: openstack-cloud-controller}
  logVerbosityLevel: {{ ccm | get("logLevel") }}
  priorityClassName: system-node-critical
  tolerations: [{operator: Exists}]
  # The chart's own list would hand it the control plane's keys, and write under /usr.
  extraVolumes: {{ [{"name": "host-certificates", "hostPath": {"path": "/etc/ssl/certs"} }] if spec.useHostCertificates else [] }}
  extraVolumeMounts: {{ [{"name": "host-certificates", "mountPath": "/etc/ssl/certs", "readOnly": true}] if spec.useHostCertificates else [] }}
  enabledControllers: {{ ccm | get("controllers") or ["cloud-node", "cloud-node-lifecycle"] + (["service"] if cloud.balancers else []) }}
  resources:
    requests:
      cpu: {{ ccm | get("cpuRequest") or "25m" }}
      memory: 64Mi
patches:
- kind: DaemonSet
  metadata: {name: openstack-cloud-controller-manager}
  spec:
    template:
      spec:
        dnsPolicy: Default
        containers:
        - name: openstack-cloud-controller-manager
          image: {{ ccm | get("image") }}
          env: {{ env(api, proxy_environment, {"CLUSTER_NAME": ccm | get("clusterName") or spec.name}) }}
          args+: {{ flags({
            "concurrent-node-syncs": ccm | get("concurrentNodeSyncs"),
            "node-status-update-frequency": ccm | get("nodeStatusUpdateFrequency"),
            "leader-elect": election | get("leaderElect"),
            "leader-elect-lease-duration": election | get("leaderElectLeaseDuration"),
            "leader-elect-renew-deadline": election | get("leaderElectRenewDeadlineDuration"),
            "leader-elect-resource-lock": election | get("leaderElectResourceLock"),
            "leader-elect-resource-name": election | get("leaderElectResourceName"),
            "leader-elect-resource-namespace": election | get("leaderElectResourceNamespace"),
            "leader-elect-retry-period": election | get("leaderElectRetryPeriod"),
          }) }}
objects:
- apiVersion: v1
  kind: Secret
  metadata: {name: openstack-cloud-controller}
  data:
    cloud.conf: {{ conf | base64 }}
    ca.crt: {{ cloud.egress.cloud_ca | base64 }}
