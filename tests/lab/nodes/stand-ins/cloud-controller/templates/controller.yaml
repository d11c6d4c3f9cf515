apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cloud-controller}
rules: [{apiGroups: [""], resources: [nodes, nodes/status], verbs: [list, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cloud-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-controller}
subjects: [{kind: ServiceAccount, name: cloud-controller, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: openstack-cloud-controller-manager, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cloud-controller}}
  template:
    metadata: {labels: {app: cloud-controller}}
    spec:
      hostNetwork: true
      serviceAccountName: cloud-controller
      terminationGracePeriodSeconds: 1
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: openstack-cloud-controller-manager
          image: 192.0.2.2:5000/stand-ins
          command: [python3.11, /programs/cloud_controller.py]
          args: []
          env: {{ toJson .Values.extraEnv }}
          volumeMounts: [{name: cloud-config-volume, mountPath: /etc/config}]
      volumes: [{name: cloud-config-volume, secret: {secretName: {{ quote .Values.secret.name }} }}]
