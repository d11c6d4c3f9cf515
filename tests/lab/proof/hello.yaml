# On every node, a web server that answers with its pod's name.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: hello}
spec:
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations: [{key: node-role.kubernetes.io/control-plane}]
      containers:
        - name: hello
          image: 192.0.2.2:5000/hello
          readinessProbe: {httpGet: {port: 8080}, timeoutSeconds: 10}
---
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  selector: {app: hello}
  ports: [{port: 80, targetPort: 8080}]
