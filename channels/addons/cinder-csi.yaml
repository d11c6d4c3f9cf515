{% set storage = openstack.blockStorage %}
{% set directory = "/etc/cinder" %}
{% set node_conf %}{% include "cinder-csi.conf" %}{% endset %}
{% set global_conf %}{% include "global.conf" %}{% endset %}
values:
  # The chart gives one Secret to the node plugins and the controller alike. So this is the one
  # without the credential, and a patch gives the controller the other.
  secret: {enabled: true, create: false, name: cinder-csi-node}
  storageClass: {enabled: false}
  priorityClassName: system-node-critical
  csi:
    {% for sidecar in ["attacher", "livenessprobe", "nodeDriverRegistrar", "resizer", "snapshotter"] %}
    {{ sidecar }}: {resources: {requests: {cpu: 10m, memory: 24Mi}}}
    {% endfor %}
    provisioner:
      resources: {requests: {cpu: 10m, memory: 24Mi}}
      topology: {{ "true" if cloud.storage.follows_zones else "false" }}
    plugin:
      resources: {requests: {cpu: 25m, memory: 48Mi}}
      volumes: []
      volumeMounts: [{name: cloud-config, mountPath: {{ directory }}, readOnly: true}]
      httpEndpoint: {enabled: {{ storage.metricsEnabled }}, port: 9809}
      nodePlugin:
        kubeletDir: {{ spec.kubelet | get("rootDir") }}
      controllerPlugin:
        nodeSelector: {node-role.kubernetes.io/control-plane: ""}
        tolerations: [{operator: Exists, effect: NoSchedule}]
patches:
- kind: Deployment
  metadata: {name: openstack-cinder-csi-controllerplugin}
  spec:
    template:
      spec:
        priorityClassName: system-cluster-critical
        dnsPolicy: Default
        containers:
        {% if not cloud.storage.takes_snapshots %}
        # Without the snapshots' definitions it would only log errors.
        - {name: csi-snapshotter, $delete: true}
        {% endif %}
        - name: cinder-csi-plugin
          image: {{ storage.csiPluginImage }}
          args+: [--provide-node-service=false]
          env: {{ env(proxy_environment, {
            "CLOUD_CONFIG": directory ~ "/cloud.conf",
            "CLUSTER_NAME": storage.clusterName or spec.name,
          }) }}
          {% if spec.useHostCertificates %}
          volumeMounts: [{name: host-certificates, mountPath: /etc/ssl/certs, readOnly: true}]
          {% endif %}
        volumes:
        - {name: cloud-config, secret: {secretName: cinder-csi-controller}}
        {% if spec.useHostCertificates %}
        - {name: host-certificates, hostPath: {path: /etc/ssl/certs}}
        {% endif %}
- kind: DaemonSet
  metadata: {name: openstack-cinder-csi-nodeplugin}
  spec:
    template:
      spec:
        containers:
        - name: cinder-csi-plugin
          image: {{ storage.csiPluginImage }}
          env: {{ env({"CLOUD_CONFIG": directory ~ "/cloud.conf"}) }}
          # Before 1.32 the node plugin logs in to the cloud unless it is told not to.
          args+: {{ flags({
            "provide-controller-service": false,
            "node-service-no-os-client": true if minor < 32 else none,
          }) }}
objects:
- apiVersion: v1
  kind: Secret
  metadata: {name: cinder-csi-node}
  data:
    cloud.conf: {{ node_conf | base64 }}
- apiVersion: v1
  kind: Secret
  metadata: {name: cinder-csi-controller}
  data:
    cloud.conf: {{ (global_conf ~ "\n" ~ node_conf) | base64 }}
    ca.crt: {{ cloud.egress.cloud_ca | base64 }}
