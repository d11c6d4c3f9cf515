# A group that only the pods of demand.yaml can use.
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: elastic, labels: {kops.k8s.io/cluster: $CLUSTER}}
spec:
  {role: Node, subnets: [d], minSize: 0, maxSize: 3, image: Debian 12, machineType: m1.medium,
   nodeLabels: {lab.test/pool: elastic, node-role.kubernetes.io/elastic: ""},
   taints: ["lab.test/pool=elastic:NoSchedule"]}
