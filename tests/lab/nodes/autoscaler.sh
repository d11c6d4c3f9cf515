# shellcheck shell=bash
# The image that runs tests/lab/autoscaler in cluster-autoscaler's pod.

# What it needs beyond the stand-ins' base layer.
build_grpc() {
    debian_packages bookworm "$NODES/grpc" python3-{grpcio,protobuf,six} \
        libabsl20220623 libc-ares2 libprotobuf32 libre2-9 libstdc++6
    printf '#!/bin/busybox sh\nexec python3.11 -um autoscaler "$@"\n' >"$NODES/grpc/start"
    chmod 755 "$NODES/grpc/start"
}

publish_autoscaler() {
    push_image scripted-autoscaler:latest '["/cluster-autoscaler"]' "$(tools_layer)" \
        "$(push_layer "$NODES/grpc/"{usr/lib:/usr/lib,start:/cluster-autoscaler})" \
        "$(push_layer "$LAB_SOURCE/autoscaler:/usr/lib/python3/dist-packages/autoscaler")"
}
