{# Only its rights and priorities: the leading control plane runs it as a static pod. #}
objects:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: "kopstack:cluster-autoscaler"}
  rules:
  # It runs the scheduler's code, and so watches all that the scheduler does.
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  # It taints and drains a Node. nodeup deletes it.
  - {apiGroups: [""], resources: [nodes], verbs: [update]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: "kopstack:cluster-autoscaler"}
  rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [delete, get, update]}
{% if spec.clusterAutoscaler.expander == "priority" %}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
{% endif %}
{% for role, binding in [["ClusterRole", "ClusterRoleBinding"], ["Role", "RoleBinding"]] %}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: {{ binding }}
  metadata: {name: "kopstack:cluster-autoscaler"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ role }}, name: "kopstack:cluster-autoscaler"}
  subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: {{ autoscaler.user }}}]
{% endfor %}
{% if autoscaler.priorities %}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: cluster-autoscaler-priority-expander}
  data:
    priorities: {{ autoscaler.priorities }}
{% endif %}
