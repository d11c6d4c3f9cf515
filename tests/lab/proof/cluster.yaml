# Three control planes and two workers in three subnets, behind an Internal balancer.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: $CLUSTER
spec:
  addons:
    - manifest: http://192.0.2.2:8080/pod-network.yaml
  api:
    loadBalancer:
      type: Internal
  assets:
    containerRegistry: 192.0.2.2:5000
    fileRepository: http://192.0.2.2:8080
  channel: file://$CHANNEL
  cloudConfig:
    openstack:
      loadbalancer:
        provider: amphora
        useOctavia: true
      router:
        externalNetwork: external
  cloudProvider: openstack
  etcdClusters:
    - name: main
      etcdMembers:
        - {name: a, instanceGroup: control-plane-a}
        - {name: b, instanceGroup: control-plane-b}
        - {name: d, instanceGroup: control-plane-d}
    - name: events
      etcdMembers:
        - {name: a, instanceGroup: control-plane-a}
        - {name: b, instanceGroup: control-plane-b}
        - {name: d, instanceGroup: control-plane-d}
  fileAssets:
    - name: audit
      path: /etc/audit-policy.yaml
      roles: [ControlPlane]
      content: |
        apiVersion: audit.k8s.io/v1
        kind: Policy
        rules: [{level: Metadata, verbs: [create]}]
  kubeAPIServer:
    auditLogPath: /var/log/audit/api.log
    auditPolicyFile: /etc/audit-policy.yaml
  kubernetesApiAccess: [$OFFICE_IP/32]
  kubernetesVersion: $KUBERNETES_VERSION
  networkCIDR: 10.42.0.0/16
  networking:
    cni: {}
  nodePortAccess: [$OFFICE_IP/32]
  sshAccess: [$OFFICE_IP/32]
  subnets:
    - {name: a, zone: muc5-a, type: Private, cidr: 10.42.1.0/24}
    - {name: b, zone: muc5-b, type: Private, cidr: 10.42.2.0/24}
    - {name: d, zone: muc5-d, type: Private, cidr: 10.42.3.0/24}
    - {name: utility, zone: muc5-a, type: Utility, cidr: 10.42.0.0/24}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control-plane-a, labels: {kops.k8s.io/cluster: $CLUSTER}}
spec:
  {role: ControlPlane, subnets: [a], minSize: 1, maxSize: 1, image: Debian 12, machineType: m1.medium}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control-plane-b, labels: {kops.k8s.io/cluster: $CLUSTER}}
spec:
  {role: ControlPlane, subnets: [b], minSize: 1, maxSize: 1, image: Debian 12, machineType: m1.medium}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control-plane-d, labels: {kops.k8s.io/cluster: $CLUSTER}}
spec:
  {role: ControlPlane, subnets: [d], minSize: 1, maxSize: 1, image: Debian 12, machineType: m1.medium}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: nodes-a, labels: {kops.k8s.io/cluster: $CLUSTER}}
spec:
  {role: Node, subnets: [a], minSize: 1, maxSize: 1, image: Debian 12, machineType: m1.medium,
   rollingUpdate: {maxSurge: 1}}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: nodes-b, labels: {kops.k8s.io/cluster: $CLUSTER}}
spec:
  {role: Node, subnets: [b], minSize: 1, maxSize: 1, image: Debian 12, machineType: m1.medium,
   nodeLabels: {lab.test/kind: special}, taints: ["lab.test/special=yes:PreferNoSchedule"],
   kubelet: {maxPods: 42, evictionHard: "memory.available<50Mi"},
   sysctlParameters: [net.ipv4.tcp_keepalive_time=321],
   hooks: [{name: mark, before: [kubelet.service], manifest: "Type=oneshot\nExecStart=touch /run/hooked"}],
   additionalUserData: [
     {name: config, type: text/cloud-config, content: "#cloud-config\nruncmd: [touch /root/config]"},
     {name: script.sh, type: text/x-shellscript, content: "#!/bin/sh\necho 'é \"%' >/root/script"}]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: bastions, labels: {kops.k8s.io/cluster: $CLUSTER}}
spec:
  {role: Bastion, subnets: [utility], minSize: 1, maxSize: 1, image: Debian 12, machineType: m1.medium}
