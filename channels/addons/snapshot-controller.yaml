{% set group = "snapshot.storage.k8s.io" %}
{% set account = [{"kind": "ServiceAccount", "name": "snapshot-controller", "namespace": "kube-system"}] %}
objects:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: snapshot-controller}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kopstack:snapshot-controller"}
  rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, update, patch]}
  - {apiGroups: [{{ group }}], resources: [volumesnapshotclasses], verbs: [get, list, watch]}
  - apiGroups: [{{ group }}]
    resources: [volumesnapshots, volumesnapshotcontents]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [{{ group }}]
    resources: [volumesnapshots/status, volumesnapshotcontents/status]
    verbs: [update, patch]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: "kopstack:snapshot-controller"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kopstack:snapshot-controller"}
  subjects: {{ account }}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "kopstack:snapshot-controller"}
  rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [snapshot-controller-leader]
    verbs: [get, update]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: "kopstack:snapshot-controller"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "kopstack:snapshot-controller"}
  subjects: {{ account }}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: snapshot-controller, labels: {k8s-app: snapshot-controller}}
  spec:
    replicas: {{ [control_planes, 2] | min }}
    selector: {matchLabels: {k8s-app: snapshot-controller}}
    template:
      metadata: {labels: {k8s-app: snapshot-controller}}
      spec:
        serviceAccountName: snapshot-controller
        priorityClassName: system-cluster-critical
        # It can delete every snapshot, so its token must not reach a worker.
        nodeSelector: {node-role.kubernetes.io/control-plane: ""}
        tolerations: [{operator: Exists, effect: NoSchedule}]
        topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {k8s-app: snapshot-controller}}
        containers:
        - name: snapshot-controller
          image: {{ image }}
          args: [--leader-election]
          resources: {requests: {cpu: 10m, memory: 32Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
