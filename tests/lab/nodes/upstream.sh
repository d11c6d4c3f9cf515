# shellcheck shell=bash
# The folder of upstream's programs that LAB_UPSTREAM names, which is served in place of the lab's own.
# It may hold `files/`, `images/` (an OCI image layout), `pinned/` (images named by digest; see `fill`),
# `channel.yaml` and `linux` (a User Mode Linux kernel).

# A link to it, so that the mirror and the hypervisor follow a change without a restart.
UPSTREAM=$RUN/upstream
# Has a line "NAME DIGEST" for each of the folder's images that is in the registry.
PUSHED=$NODES/registry/upstream

link_upstream() {
    if [[ ${LAB_UPSTREAM:-} ]]; then ln -sfT "$LAB_UPSTREAM" "$UPSTREAM"; else rm -f "$UPSTREAM"; fi
}

# Prints "UPSTREAM_NAME DIGEST SOURCE" for each image, where SOURCE is for skopeo.
list_folder() {
    local file
    if [[ -e $UPSTREAM/images/index.json ]]; then
        jq -r --arg layout "$UPSTREAM/images" '.manifests[]?
            | (.annotations["org.opencontainers.image.ref.name"] // empty) as $name
            | "\($name) \(.digest) oci:\($layout):\($name)"' "$UPSTREAM/images/index.json"
    fi
    for file in "$UPSTREAM"/pinned/*/name; do
        [[ ! -e $file ]] || echo "$(tr @ ' ' <"$file") dir:${file%/name}"
    done
}

# The same, under the names that `assets.containerRegistry` gives.
upstream_images() { list_folder | awk '{ sub(/^registry\.k8s\.io\//, "", $1); gsub("/", "-", $1); print }'; }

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
        say "pushing $name"
        "${IN_LAB[@]}" "${CLEAN_ENV[@]}" skopeo copy --quiet --all --preserve-digests \
            --dest-tls-verify=false "$source" "docker://$REGISTRY/$name" </dev/null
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
    if on_debians_uml; then say "the guests' kernel is Debian's User Mode Linux, which is slow and has only the older iptables"; fi
    if lacks_netfilter; then say "upstream's kube-proxy cannot work on it; put a kernel into $LAB_UPSTREAM/linux"; fi
}
