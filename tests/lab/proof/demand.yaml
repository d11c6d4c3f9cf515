# Pods that each need a worker of the group in elastic.yaml to themselves.
apiVersion: apps/v1
kind: Deployment
metadata: {name: demand}
spec:
  replicas: $REPLICAS
  selector: {matchLabels: {app: demand}}
  template:
    metadata:
      labels: {app: demand}
      # So that the autoscaler's choice is the empty node, and not one whose pod could move there.
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
    spec:
      nodeSelector:
        lab.test/pool: elastic
        node-role.kubernetes.io/elastic: ""
        topology.kubernetes.io/zone: muc5-d
      tolerations: [{key: lab.test/pool, value: elastic}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: demand}}}
      terminationGracePeriodSeconds: 1
      containers:
        - name: demand
          image: 192.0.2.2:5000/hello
          resources: {requests: {cpu: 100m, memory: 100Mi}}
