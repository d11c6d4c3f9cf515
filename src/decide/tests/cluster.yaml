apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: c.k8s.local}
spec:
  cloudProvider: openstack
  kubernetesVersion: 1.35.7
  sshKeyName: mine
  cloudConfig:
    openstack:
      router: {externalNetwork: external}
  etcdClusters:
  - {name: main, etcdMembers: [{name: a, instanceGroup: plane}]}
  - {name: events, etcdMembers: [{name: a, instanceGroup: plane}]}
  networkCIDR: 10.20.0.0/16
  networking: {flannel: {backend: vxlan}}
  subnets:
  - {name: east, type: Private, zone: a, cidr: 10.20.1.0/24}
  - {name: west, type: Private, zone: b, cidr: 10.20.2.0/24}
  topology: {dns: {type: None}}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: plane, labels: {kops.k8s.io/cluster: c.k8s.local}}
spec: {role: ControlPlane, image: debian, machineType: medium, minSize: 1, maxSize: 1, subnets: [east]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: work-1, labels: {kops.k8s.io/cluster: c.k8s.local}}
spec: {role: Node, image: debian, machineType: medium, minSize: 2, maxSize: 9, subnets: [east, west]}
