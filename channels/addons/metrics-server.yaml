{% set settings = spec.metricsServer %}
{% set certified = spec.certManager.enabled and not settings.insecure %}
values:
  replicas: 2
  podDisruptionBudget: {enabled: {{ has_several_workers }}, maxUnavailable: 1}
  args: {{ flags({
    "kubelet-insecure-tls": settings.insecure or none,
    "tls-cert-file": "/srv/tls.crt" if certified else none,
    "tls-private-key-file": "/srv/tls.key" if certified else none,
  }) }}
  {% if certified %}
  apiService:
    insecureSkipTLSVerify: false
    annotations: {cert-manager.io/inject-ca-from: kube-system/metrics-server}
  extraVolumes: [{name: certificate, secret: {secretName: metrics-server-tls}}]
  extraVolumeMounts: [{name: certificate, mountPath: /srv, readOnly: true}]
  {% endif %}
patches:
- kind: Deployment
  metadata: {name: metrics-server}
  spec: {template: {spec: {containers: [{name: metrics-server, image: {{ settings.image }}}]}}}
{% if certified %}
objects:
- apiVersion: cert-manager.io/v1
  kind: Issuer
  metadata: {name: metrics-server}
  spec: {selfSigned: {}}
- apiVersion: cert-manager.io/v1
  kind: Certificate
  metadata: {name: metrics-server}
  spec:
    commonName: metrics-server
    dnsNames: [metrics-server.kube-system.svc]
    secretName: metrics-server-tls
    issuerRef: {name: metrics-server}
{% endif %}
