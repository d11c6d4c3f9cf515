# shellcheck shell=sh
# Hands the server over to systemd, which retries nodeup until it is done, across reboots too.
set -eu

# Flatcar runs user data at every boot.
if systemctl is-enabled --quiet nodeup.service 2>/dev/null; then exit 0; fi

install -d -m 755 /opt/kopstack/bin
install -d -m 700 /var/lib/kopstack
cd /var/lib/kopstack
printf '%s' "$TICKET" >ticket.json
printf '%s' "$CLOUD_CA" >cloud-ca.crt
printf '%s  /opt/kopstack/bin/nodeup\n' "$NODEUP_SHA256" >nodeup.sha256
cat >fetch-nodeup <<EOF
set -e
sha256sum --check --status nodeup.sha256 2>/dev/null || {
    echo 'downloading nodeup'
    curl -fsSL --connect-timeout 20 --speed-time 60 -o /opt/kopstack/bin/nodeup $CURL_ARGUMENTS || {
        case \$? in
        127) echo 'error: the image lacks the program curl (add curl to spec.packages)' ;;
        77) echo 'error: the image lacks a CA bundle (add ca-certificates to spec.packages)' ;;
        *) exit 1 ;;
        esac
        sleep 60
        exit 1
    }
    sha256sum --check --quiet nodeup.sha256
}
chmod 755 /opt/kopstack/bin/nodeup
EOF
cat >/etc/systemd/system/nodeup.service <<'EOF'
[Unit]
Description=Turns this server into a Kubernetes node
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
WorkingDirectory=/var/lib/kopstack
ExecStartPre=/bin/sh fetch-nodeup
ExecStart=/opt/kopstack/bin/nodeup
TimeoutStartSec=infinity
Restart=on-failure
RestartSec=5
SyslogIdentifier=nodeup
StandardOutput=journal+console

[Install]
WantedBy=multi-user.target
EOF
chmod 600 /etc/systemd/system/nodeup.service
sync
systemctl enable nodeup.service
sync
systemctl start --no-block nodeup.service
