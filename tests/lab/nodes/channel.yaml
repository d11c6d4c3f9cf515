# Laid over `stable`. The mirror's builds are not upstream's, so these must be versions
# for which `stable` records no hash: nodes then go by the mirror's checksum files.
kind: Channel
format: 1
defaultKubernetes: "$KUBERNETES_VERSION"
kubernetes:
  "1.34":
    recommended: $KUBERNETES_VERSION
versions:
  cinder-csi: 0.0.0
  cloud-controller: 0.0.0
  cni-plugins: $CNI_VERSION
  containerd: $CONTAINERD_VERSION
  coredns: $COREDNS_VERSION
  etcd: $ETCD_VERSION
  helm: $HELM_VERSION
  pause: "3.10"
  runc: $RUNC_VERSION
sources:
  cinder-csi:
    url: https://stand-in.invalid/charts/cinder-csi.tgz
    checksums: "{url}.sha256"
  cloud-controller:
    url: https://stand-in.invalid/charts/cloud-controller.tgz
    checksums: "{url}.sha256"
