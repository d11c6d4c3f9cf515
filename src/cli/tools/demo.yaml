# Three control planes and three workers in private subnets, an internal API balancer, a bastion.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: demo.k8s.local
spec:
  cloudProvider: openstack
  kubernetesVersion: 1.36.3
  api:
    loadBalancer: {type: Internal}
  authorization:
    rbac: {}
  cloudConfig:
    openstack:
      loadbalancer: {provider: amphora, useOctavia: true, floatingNetwork: external}
      router: {externalNetwork: external}
  etcdClusters:
  - name: main
    etcdMembers:
    - {name: a, instanceGroup: control-plane-a, volumeType: rbd_fast}
    - {name: b, instanceGroup: control-plane-b, volumeType: rbd_fast}
    - {name: d, instanceGroup: control-plane-d, volumeType: rbd_fast}
  - name: events
    etcdMembers:
    - {name: a, instanceGroup: control-plane-a, volumeType: rbd_fast}
    - {name: b, instanceGroup: control-plane-b, volumeType: rbd_fast}
    - {name: d, instanceGroup: control-plane-d, volumeType: rbd_fast}
  kubernetesApiAccess: [0.0.0.0/0]
  sshAccess: [0.0.0.0/0]
  networkCIDR: 10.20.0.0/16
  networking:
    calico: {}
  subnets:
  - {name: private-a, type: Private, zone: muc5-a, cidr: 10.20.1.0/24}
  - {name: private-b, type: Private, zone: muc5-b, cidr: 10.20.2.0/24}
  - {name: private-d, type: Private, zone: muc5-d, cidr: 10.20.3.0/24}
  - {name: utility-a, type: Utility, zone: muc5-a, cidr: 10.20.0.0/24}
  topology:
    dns: {type: None}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-a
  labels: {kops.k8s.io/cluster: demo.k8s.local}
spec:
  role: ControlPlane
  image: flatcar
  machineType: m1.medium
  minSize: 1
  maxSize: 1
  subnets: [private-a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-b
  labels: {kops.k8s.io/cluster: demo.k8s.local}
spec:
  role: ControlPlane
  image: flatcar
  machineType: m1.medium
  minSize: 1
  maxSize: 1
  subnets: [private-b]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-d
  labels: {kops.k8s.io/cluster: demo.k8s.local}
spec:
  role: ControlPlane
  image: flatcar
  machineType: m1.medium
  minSize: 1
  maxSize: 1
  subnets: [private-d]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
  labels: {kops.k8s.io/cluster: demo.k8s.local}
spec:
  role: Node
  image: flatcar
  machineType: m1.large
  minSize: 3
  maxSize: 3
  subnets: [private-a, private-b, private-d]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: bastions
  labels: {kops.k8s.io/cluster: demo.k8s.local}
spec:
  role: Bastion
  image: Debian 12
  machineType: m1.small
  minSize: 1
  maxSize: 1
  subnets: [utility-a]
