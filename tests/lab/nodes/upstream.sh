# shellcheck shell=bash
# The folder of upstream's programs that LAB_UPSTREAM names, which is served in place of the lab's own.
# It may hold `files/`, `images/` (an OCI image layout), `channel.yaml` and `linux` (User Mode Linux).

# A link to it, so that the mirror and the hypervisor follow a change without a restart.
UPSTREAM=$RUN/upstream
# Has a line "NAME DIGEST" for each of the folder's images that is in the registry.
PUSHED=$NODES/registry/upstream

link_upstream() {
    if [[ ${LAB_UPSTREAM:-} ]]; then ln -sfT "$LAB_UPSTREAM" "$UPSTREAM"; else rm -f "$UPSTREAM"; fi
}

# Prints "NAME DIGEST UPSTREAM_NAME" for each image, where NAME is what `assets.containerRegistry` makes of it.
upstream_images() {
    [[ -e $UPSTREAM/images/index.json ]] || return 0
    jq -r '(.manifests // [])[] | (.annotations["org.opencontainers.image.ref.name"] // empty) as $name
        | ($name | ltrimstr("registry.k8s.io/") | gsub("/"; "-") | sub("@.*"; "")) + " \(.digest) \($name)"' \
        "$UPSTREAM/images/index.json"
}

tag_directory() { echo "$NODES/registry/docker/registry/v2/repositories/${1%:*}/_manifests/tags/${1#*:}"; }

# Takes out what an earlier folder left. If that had replaced one of the lab's images, those are pushed again.
withdraw_images() {
    local name wanted
    [[ -e $PUSHED ]] || return 0
    wanted=$(upstream_images | cut -d' ' -f1)
    while read -r name _; do
        if grep -qxF "$name" <<<"$wanted"; then continue; fi
        rm -rf "$(tag_directory "$name")"
        if grep -qxF "$name" "$NODES/registry/own"; then rm -f "$NODES/registry.built"; fi
        rm -f "$PUSHED"
    done < <(cat "$PUSHED")
}

push_upstream_images() {
    local name digest source
    upstream_images | while read -r name digest source; do
        if grep -qsxF "$name $digest" "$PUSHED"; then continue; fi
        install_debian skopeo
        say "pushing $source"
        "${IN_LAB[@]}" "${CLEAN_ENV[@]}" skopeo copy --quiet --multi-arch=all --preserve-digests \
            --dest-tls-verify=false "oci:$LAB_UPSTREAM/images:$source" "docker://$REGISTRY/$name" </dev/null
        [[ ! -e $PUSHED ]] || sed -i "\|^$name |d" "$PUSHED"
        echo "$name $digest" >>"$PUSHED"
    done
}

publish_upstream() {
    push_upstream_images
    if [[ -e $UPSTREAM/channel.yaml ]]; then
        cp "$UPSTREAM/channel.yaml" "$MIRROR/upstream.yaml"
    else
        printf 'kind: Channel\nformat: 1\n' >"$MIRROR/upstream.yaml"
    fi
}

say_what_stands_in() {
    if [[ -e $UPSTREAM ]]; then
        say "serving $(upstream_images | wc -l) images and the files of $LAB_UPSTREAM"
    else
        say "without LAB_UPSTREAM, the cloud controller, Cinder CSI and the CNI are stand-ins," \
            "and Kubernetes, etcd and containerd are conda-forge's and Debian's builds"
    fi
    if lacks_netfilter; then say "Debian's User Mode Linux has no nftables for IPv4, so kube-proxy cannot work"; fi
}
