# shellcheck shell=bash
# The container registry, and its images, under the names that `assets.containerRegistry` gives them.

registry() { "${IN_LAB[@]}" curl -qfsS --noproxy '*' --cacert "$PARTS/registry.crt" "$@"; }

start_registry() {
    cat >"$RUN/registry.yml" <<END
version: 0.1
log: {level: warn}
storage: {filesystem: {rootdirectory: $NODES/registry}}
http:
  addr: $REGISTRY
  tls: {certificate: $PARTS/registry.crt, key: $PARTS/registry.key}
END
    spawn registry docker-registry serve "$RUN/registry.yml"
    retry 120 registry -o /dev/null "https://$REGISTRY/v2/"
}

# push_blob FILE MEDIA_TYPE: uploads it to the repository "blobs", and prints its OCI descriptor.
push_blob() {
    local digest url
    digest=sha256:$(sha256sum "$1" | cut -c-64)
    url=$(registry -X POST -w '%header{location}' "https://$REGISTRY/v2/blobs/blobs/uploads/")
    registry -T "$1" "$url&digest=$digest"
    echo "{\"mediaType\":\"application/vnd.oci.image.$2\",\"digest\":\"$digest\",\"size\":$(stat -c %s "$1")}"
}

# push_layer FILE:PATH...: uncompressed, since unpacking gzip would be most of a node's boot time.
push_layer() {
    local dir=$RUN/layer item
    mkdir "$dir"
    for item; do
        mkdir -p "$(dirname "$dir${item##*:}")"
        cp -aT "${item%:*}" "$dir${item##*:}"
    done
    tar -C "$dir" --owner=0 --group=0 --mode=go+rX -cf "$dir.tar" .
    push_blob "$dir.tar" layer.v1.tar
    rm -rf "$dir" "$dir.tar"
}

# push_image REPOSITORY:TAG ENTRYPOINT_JSON LAYER...
push_image() {
    local url=https://$REGISTRY/v2/${1%:*} layers config digest
    layers=$(jq -sc <<<"${*:3}")
    jq -n --argjson layers "$layers" --argjson entrypoint "$2" --arg path "$SYSTEM_PATH" '{
        architecture: "amd64", os: "linux", config: {Entrypoint: $entrypoint, Env: ["PATH=" + $path]},
        rootfs: {type: "layers", diff_ids: [$layers[].digest]}}' >"$RUN/config.json"
    config=$(push_blob "$RUN/config.json" config.v1+json)
    for digest in $(jq -r .digest <<<"$config ${*:3}"); do
        registry -X POST "$url/blobs/uploads/?from=blobs&mount=$digest"
    done
    registry -X PUT -H 'Content-Type: application/vnd.oci.image.manifest.v1+json' \
        -d "{\"schemaVersion\":2,\"config\":$config,\"layers\":$layers}" "$url/manifests/${1#*:}"
    grep -qsxF "$1" "$NODES/registry/own" || echo "$1" >>"$NODES/registry/own"
}

tools_layer() { cat "$NODES/registry/tools.json"; }

build_registry() {
    local bin=$PARTS/conda/bin lib=$PARTS/tools/lib/x86_64-linux-gnu box=$RUN/busybox name layer libc version
    rm -rf "$box" "$PUSHED" # some of the folder's images may be replaced below
    mkdir -p "$box"/{bin,www}
    cp "$PARTS/tools/bin/busybox" "$box/bin/"
    chroot "$box" /bin/busybox --install -s /bin
    ln -s /etc/hostname "$box/www/index.html"
    layer=$(push_layer "$box:/")
    push_image pause:3.10 '["sleep", "2147483647"]' "$layer"
    push_image hello:latest '["httpd", "-f", "-vv", "-p", "8080", "-h", "/www"]' "$layer"
    push_image "coredns-coredns:v$COREDNS_VERSION" '["/coredns"]' "$(push_layer "$bin/coredns:/coredns")"

    # The kube-* programs need the loader too, although ldd calls them static.
    libc=$(push_layer "$lib/libc.so.6:/lib/x86_64-linux-gnu/libc.so.6" \
        "$lib/ld-linux-x86-64.so.2:/lib64/ld-linux-x86-64.so.2")
    push_image "etcd:v$(deb_version etcd-server)" null "$libc" "$(push_layer \
        "$PARTS/trixie/usr/bin/"{etcd:/usr/local/bin/etcd,etcdctl:/usr/local/bin/etcdctl,etcdutl:/usr/local/bin/etcdutl})"
    push_layer "$PARTS/tools:/" >"$NODES/registry/tools.json"
    if [[ $(iptables_backend) == legacy ]]; then
        push_layer "$PARTS/tools/usr/sbin/xtables-legacy-multi:/usr/sbin/xtables-nft-multi" >>"$NODES/registry/tools.json"
    fi
    for name in kube-{apiserver,controller-manager,scheduler,proxy}; do
        if [[ $name == kube-proxy ]]; then layer=$(tools_layer); else layer=$libc; fi
        for version in "$OLDER_KUBERNETES" "$KUBERNETES_VERSION"; do
            push_image "$name:v$version" null "$layer" \
                "$(push_layer "$(kubernetes_program "$version" "$name"):/usr/local/bin/$name")"
        done
    done
}
