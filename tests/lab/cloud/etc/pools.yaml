- name: default
  attributes: {}
  ns_records: [{hostname: ns.lab.test., priority: 1}]
  nameservers: [{host: $CLOUD_IP, port: 53}]
  targets:
    - type: bind9
      masters: [{host: 127.0.0.1, port: 5354}]
      options:
        host: $CLOUD_IP
        port: 53
        rndc_host: 127.0.0.1
        rndc_port: 953
        rndc_config_file: $ETC/rndc.conf
        clean_zonefile: "true"
