objects:
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    name: default
    annotations: {storageclass.kubernetes.io/is-default-class: "true"}
  provisioner: cinder.csi.openstack.org
  volumeBindingMode: WaitForFirstConsumer
  allowVolumeExpansion: true
{% if cloud.storage.zone %}
  parameters:
    availability: {{ cloud.storage.zone }}
{% endif %}
