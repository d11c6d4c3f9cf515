# The values that kopstack may set, under the names that upstream's chart gives them.
secret: {name: cloud-config}
nodeSelector: {node-role.kubernetes.io/control-plane: ""}
tolerations:
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
extraEnv: []
