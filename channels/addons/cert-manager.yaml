{% set settings = spec.certManager %}
values:
  crds: {enabled: true}
  global: {priorityClassName: system-cluster-critical}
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
