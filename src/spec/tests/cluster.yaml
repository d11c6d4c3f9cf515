apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: shop.example.org
spec:
  cloudProvider: openstack
  etcdClusters:
  - etcdMembers:
    - instanceGroup: plane
      name: a
    name: main
  kubernetesVersion: 1.34.3
  networkCIDR: 10.0.0.0/16
  networking:
    calico: {}
  subnets:
  - name: inner
    type: Private
    zone: az1
  - name: outer
    type: Utility
    zone: az1

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  labels:
    kops.k8s.io/cluster: shop.example.org
  name: plane
spec:
  image: debian
  role: Master

---

apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  labels:
    kops.k8s.io/cluster: shop.example.org
  name: workers
spec:
  image: debian
  role: Node

---

apiVersion: kops.k8s.io/v1alpha2
kind: SSHCredential
metadata:
  labels:
    kops.k8s.io/cluster: shop.example.org
  name: admin
spec:
  publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHPdh+zWvdyPsaYYTRcqTdY9J6nSpPVh4AycXYrDHde/ test
