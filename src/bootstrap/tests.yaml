apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: c.example.org}
spec:
  cloudProvider: openstack
  kubernetesVersion: 1.34.3
  networkCIDR: 10.0.0.0/16
  subnets: [{name: a, zone: a, type: Private}]
  networking: {cni: {}}
  sshKeyName: key
  additionalSans: [k8s.example.org]
  assets: {containerProxy: mirror.example.org}
  egressProxy: {httpProxy: {host: proxy.example.org, port: 3128}, excludes: "a.org, b.org"}
  etcdClusters:
  - name: events
    etcdMembers: [{name: a, instanceGroup: plane}]
  - name: main
    heartbeatInterval: 0.25s
    manager: {env: [{name: ETCD_METRICS, value: basic}]}
    etcdMembers: [{name: a, instanceGroup: plane}]
  kubeAPIServer:
    appendAdmissionPlugins: [AlwaysPullImages]
    additionalServiceAccountIssuers: [https://old.example.org]
    auditLogMaxAge: 3
    memoryLimit: 2Gi
    env: [{name: GOGC, value: "50"}]
  kubeScheduler: {qps: "50", image: example.org/scheduler:1}
  kubeDNS: {nodeLocalDNS: {enabled: true}}
  kubelet:
    maxPods: 50
    evictionHard: memory.available<1Gi,nodefs.available<5%
    featureGates: {MemoryQoS: "true"}
    taints: [shared=yes:NoSchedule]
    logLevel: 2
  masterKubelet: {anonymousAuth: false}
  containerd:
    logLevel: warn
    configAdditions: {a.b: "true", a.c: "1", a.d: 1, a.e: '["x"]'}
  sysctlParameters: [vm.swappiness=0]
  fileAssets:
  - {name: audit, content: hunter2, roles: [Master]}
  - {name: motd, path: /etc/motd, content: cluster}
  hooks:
  - {execContainer: {image: busybox}, roles: [Node]}
  - {name: fstrim.timer, disabled: true}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: plane, labels: {kops.k8s.io/cluster: c.example.org}}
spec: {role: Master, image: debian}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: workers, labels: {kops.k8s.io/cluster: c.example.org}}
spec:
  role: Node
  image: debian
  updatePolicy: external
  nodeLabels: {team: web, node-role.kubernetes.io/web: ""}
  taints: [shared=no:NoSchedule]
  kubelet: {featureGates: {NodeLogQuery: "False"}}
  containerd: {version: 2.0.7}
  fileAssets: [{name: motd, path: /etc/motd, content: Z3JvdXA=, isBase64: true, mode: "0644"}]
  packages: [nfs-common]
  additionalUserData:
  - {name: first.sh, type: text/x-shellscript, content: "#!/bin/sh\necho hunter2\n--kopstack--\n"}
