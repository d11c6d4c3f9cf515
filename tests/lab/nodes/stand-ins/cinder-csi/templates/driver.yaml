apiVersion: apps/v1
kind: Deployment
metadata: {name: openstack-cinder-csi-controllerplugin, namespace: kube-system}
spec:
  replicas: 0
  selector: {matchLabels: {app: cinder-csi-controller}}
  template:
    metadata: {labels: {app: cinder-csi-controller}}
    spec:
      containers:
        - {name: csi-snapshotter, image: 192.0.2.2:5000/stand-ins}
        - {name: cinder-csi-plugin, image: 192.0.2.2:5000/stand-ins}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: openstack-cinder-csi-nodeplugin, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cinder-csi-node}}
  template:
    metadata: {labels: {app: cinder-csi-node}}
    spec:
      nodeSelector: {no-node-has-this-label: ""}
      containers: [{name: cinder-csi-plugin, image: 192.0.2.2:5000/stand-ins}]
