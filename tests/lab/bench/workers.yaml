---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: GROUP
  labels: {kops.k8s.io/cluster: bench.k8s.local}
  annotations: {openstack.kops.io/serverGroupAffinity: soft-anti-affinity}
spec:
  role: Node
  image: ubuntu-24.04
  machineType: m1.small
  minSize: SIZE
  maxSize: SIZE
  nodeLabels: {kops.k8s.io/instancegroup: GROUP}
  subnets: [SUBNET]
