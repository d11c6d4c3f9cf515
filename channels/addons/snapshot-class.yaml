objects:
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotClass
  metadata:
    name: default
    annotations: {snapshot.storage.kubernetes.io/is-default-class: "true"}
  driver: cinder.csi.openstack.org
  deletionPolicy: Delete
  # Without this, Cinder refuses a volume that a pod has mounted.
  parameters: {force-create: "true"}
