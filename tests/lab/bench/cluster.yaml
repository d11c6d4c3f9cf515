# Three control planes in three zones behind a public balancer. The groups of workers are added
# by whoever uses this.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: bench.k8s.local}
spec:
  cloudProvider: openstack
  kubernetesVersion: 1.34.3
  api: {loadBalancer: {type: Public}}
  kubernetesApiAccess: [0.0.0.0/0, "::/0"]
  sshAccess: [0.0.0.0/0, "::/0"]
  networkCIDR: 10.0.0.0/16
  networking: {calico: {}}
  topology: {dns: {type: None}}
  cloudConfig:
    openstack:
      router: {externalNetwork: external}
      loadbalancer: {useOctavia: true, provider: amphora, floatingNetwork: external}
  subnets:
    - {name: a, zone: muc5-a, type: Private, cidr: 10.0.64.0/18}
    - {name: b, zone: muc5-b, type: Private, cidr: 10.0.128.0/18}
    - {name: d, zone: muc5-d, type: Private, cidr: 10.0.192.0/18}
    - {name: utility-a, zone: muc5-a, type: Utility, cidr: 10.0.0.0/21}
    - {name: utility-b, zone: muc5-b, type: Utility, cidr: 10.0.8.0/21}
    - {name: utility-d, zone: muc5-d, type: Utility, cidr: 10.0.16.0/21}
  etcdClusters:
    - name: main
      etcdMembers: &members
        - {name: a, instanceGroup: control-a, volumeType: rbd_fast}
        - {name: b, instanceGroup: control-b, volumeType: rbd_fast}
        - {name: d, instanceGroup: control-d, volumeType: rbd_fast}
    - name: events
      etcdMembers: *members
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control-a, labels: {kops.k8s.io/cluster: bench.k8s.local}}
spec: {role: Master, image: ubuntu-24.04, machineType: m1.medium, minSize: 1, maxSize: 1, subnets: [a]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control-b, labels: {kops.k8s.io/cluster: bench.k8s.local}}
spec: {role: Master, image: ubuntu-24.04, machineType: m1.medium, minSize: 1, maxSize: 1, subnets: [b]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control-d, labels: {kops.k8s.io/cluster: bench.k8s.local}}
spec: {role: Master, image: ubuntu-24.04, machineType: m1.medium, minSize: 1, maxSize: 1, subnets: [d]}
