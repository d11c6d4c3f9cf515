# shellcheck shell=bash disable=SC2034
# Every API behind a proxy that speaks TLS with a private CA's certificate, and Keystone under /identity.

BIND_IP=127.0.0.1 AUTH_URL=https://$CLOUD_IP/identity/v3
SERVICES+=(proxy)

configure_tls() {
    local name port new=(openssl req -x509 -newkey rsa:2048 -nodes -days 30 -config /dev/null)
    "${new[@]}" -subj '/CN=Lab CA' -keyout "$ETC/ca.key" -out "$ETC/ca.pem" -addext subjectKeyIdentifier=hash \
        -addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign 2>/dev/null
    "${new[@]}" -subj /CN=cloud -keyout "$ETC/proxy.pem.key" -out "$ETC/proxy.pem" -CA "$ETC/ca.pem" \
        -CAkey "$ETC/ca.key" -addext "subjectAltName=IP:$CLOUD_IP" -addext authorityKeyIdentifier=keyid 2>/dev/null
    # The services call each other through the proxy too.
    cp "$ETC/ca.pem" "$TREE/etc/ssl/certs/ca-certificates.crt"
    for name in "${OSLO_SERVICES[@]}"; do
        printf '[oslo_middleware]\nenable_proxy_headers_parsing = true\n' >>"$ETC/$name.conf"
    done
    render "" like/haproxy.cfg >"$ETC/haproxy.cfg"
    for port in 8080 8774 8776 8778 9001 9292 9696 9876; do
        echo "listen $port"
        echo "  bind $CLOUD_IP:$port ssl crt $ETC/proxy.pem"
        echo "  http-request set-header X-Forwarded-Proto https"
        echo "  server api $BIND_IP:$port"
    done >>"$ETC/haproxy.cfg"
}

start_tls() { start proxy haproxy -db -f "$ETC/haproxy.cfg"; }
