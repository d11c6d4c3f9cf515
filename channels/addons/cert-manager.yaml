{% set settings = spec.certManager %}
values:
  crds: {enabled: true}
  global: {priorityClassName: system-cluster-critical}
  # These can read every Secret, so their tokens must not reach a worker.
  {% set on_control_plane = {
    "nodeSelector": {"node-role.kubernetes.io/control-plane": ""},
    "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
    "resources": {"requests": {"cpu": "10m", "memory": "48Mi"} },
  } %}
  nodeSelector: {{ on_control_plane.nodeSelector }}
  tolerations: {{ on_control_plane.tolerations }}
  resources: {{ on_control_plane.resources }}
  cainjector: {{ on_control_plane }}
  webhook: {{ on_control_plane }}
  startupapicheck: {enabled: false}
patches:
- kind: Deployment
  metadata: {name: cert-manager}
  spec:
    template:
      spec:
        containers:
        - name: cert-manager-controller
          image: {{ settings.image }}
          env: {{ env(proxy_environment) }}
          args+: {{ flags({
            "default-issuer-name": settings.defaultIssuer,
            "default-issuer-kind": "ClusterIssuer" if settings.defaultIssuer else none,
            "dns01-recursive-nameservers": settings.nameservers,
            "dns01-recursive-nameservers-only": true if settings.nameservers else none,
            "feature-gates": settings.featureGates,
          }) }}
