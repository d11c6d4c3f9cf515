# shellcheck shell=bash
# Other kinds of cloud. Each has a file in like/, whose functions run in this order:
# configure_NAME, start_NAME before OpenStack's services, and before_octavia_NAME before the last of them.

# choose_variants LIST: a cloud of another kind is stopped.
choose_variants() {
    local name wanted
    wanted=$(tr , '\n' <<<"$1" | sed '/^plain$/d' | sort -u)
    for name in $wanted; do
        [[ -e $HERE/like/$name.sh ]] || die "there is no variant $name; there are: ovn, rgw, tls"
    done
    [[ $wanted == "$(cat "$RUN/variants" 2>/dev/null)" ]] || stop_everything
    echo "$wanted" >"$RUN/variants"
}

load_variants() {
    local name
    VARIANTS=$(cat "$RUN/variants" 2>/dev/null || true)
    for name in $VARIANTS; do
        # shellcheck source=/dev/null
        . "$HERE/like/$name.sh"
    done
    SERVICES+=("${OBJECT_STORE[@]}")
}

in_variants() {
    local variant
    for variant in $VARIANTS; do
        if declare -F "$1_$variant" >/dev/null; then "$1_$variant"; fi
    done
}
