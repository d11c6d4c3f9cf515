# shellcheck shell=bash
# The file mirror. Its paths are those of the publishers' sites, less the host name.

# checksum PATH NAME: writes a checksum file beside it. In NAME, % stands for the file's name.
checksum() { (cd "$(dirname "$MIRROR/$1")" && sha256sum "${1##*/}" >"${2/\%/${1##*/}}"); }

# archive PATH CHECKSUM_NAME TAR_ARGUMENT...
archive() {
    mkdir -p "$(dirname "$MIRROR/$1")"
    tar -I 'gzip -1' -cf "$MIRROR/$1" "${@:3}"
    checksum "$1" "$2"
}

build_mirror() {
    local name path version
    rm -rf "$MIRROR"
    for version in "$OLDER_KUBERNETES" "$KUBERNETES_VERSION"; do
        for name in kubelet kubectl; do
            path=$MIRROR/release/v$version/bin/linux/amd64/$name
            install -D "$(kubernetes_program "$version" "$name")" "$path"
            sha256sum "$path" | cut -c-64 | tr -d '\n' >"$path.sha256" # upstream's holds the bare hash
        done
    done
    version=$(deb_version containerd)
    archive "containerd/containerd/releases/download/v$version/containerd-$version-linux-amd64.tar.gz" \
        %.sha256sum -C "$PARTS/trixie/usr" bin/{containerd,containerd-shim-runc-v2,ctr}
    path=opencontainers/runc/releases/download/v$RUNC_VERSION/runc.amd64
    install -D "$PARTS/conda/bin/runc" "$MIRROR/$path"
    checksum "$path" runc.sha256sum
    archive "containernetworking/plugins/releases/download/v$CNI_VERSION/cni-plugins-linux-amd64-v$CNI_VERSION.tgz" \
        %.sha256 -C "$PARTS/conda/lib/cni" .
    archive "helm-v$HELM_VERSION-linux-amd64.tar.gz" %.sha256sum \
        -C "$PARTS/conda/bin" --transform 's|^|linux-amd64/|' helm
}

# What takes the place of the add-ons whose images cannot be built here, and the channel that names it all.
publish_stand_ins() {
    local name from=$HERE/stand-ins
    for name in cloud-controller cinder-csi; do
        archive "charts/$name.tgz" %.sha256 -C "$from" "$name"
    done
    cp "$from/pod-network.yaml" "$MIRROR/"
    push_image stand-ins:latest null "$(tools_layer)" "$(push_layer "$from/programs:/programs")"
    env KUBERNETES_VERSION="$KUBERNETES_VERSION" RUNC_VERSION="$RUNC_VERSION" CNI_VERSION="$CNI_VERSION" \
        COREDNS_VERSION="$COREDNS_VERSION" HELM_VERSION="$HELM_VERSION" \
        CONTAINERD_VERSION="$(deb_version containerd)" ETCD_VERSION="$(deb_version etcd-server)" \
        envsubst <"$HERE/channel.yaml" >"$MIRROR/channel.yaml"
}
