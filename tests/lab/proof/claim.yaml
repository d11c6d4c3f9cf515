# A web server whose pages are on a persistent volume.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: $NAME}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  dataSource: $SOURCE
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: $NAME}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: $NAME}}
  template:
    metadata: {labels: {app: $NAME}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: 192.0.2.2:5000/hello
          volumeMounts: [{name: pages, mountPath: /www}]
      volumes: [{name: pages, persistentVolumeClaim: {claimName: $NAME}}]
