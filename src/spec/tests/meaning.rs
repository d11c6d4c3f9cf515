use super::*;

#[test]
fn defaults_are_those_of_kops() {
    insta::assert_snapshot!(yaml::to_string(&stored().full_cluster().unwrap()).unwrap());
    let resolved = stored().resolve().unwrap();
    let groups = resolved.groups.iter().map(|g| (g.min_size, g.max_size, g.subnets.concat()));
    assert_eq!(groups.collect::<Vec<_>>(), [(1, 1, "inner".into()), (2, 2, "inner".into())]);
    assert_eq!(resolved.zones(&resolved.groups[1]), ["az1"]);
    assert_eq!(resolved.ssh_keys[0].fingerprint, "41:bf:db:c5:7c:30:df:e2:8e:9e:76:21:5b:a9:25:19");
    assert!(resolved.warnings.is_empty());
}

#[test]
fn the_full_cluster_reads_back_and_means_the_same() {
    let full = Input::from(vec![stored().full_cluster().unwrap()]);
    let again = full.apply(NAME, Some(&stored()), Mode::Replace).unwrap().manifests;
    let view = |manifests: Manifests| serde_json::json!(manifests.resolve().unwrap().cluster);
    assert_eq!(view(again), view(stored()));
}

/// Each line: an assignment, then ` => ` and a part of the only error it must give.
fn assert_refused(group: Option<&str>, table: &str) {
    for line in table.trim().lines() {
        let (assignment, cause) = line.trim().split_once(" => ").unwrap();
        let Err(error) = with(group, &[assignment]) else { panic!("accepted: {assignment}") };
        let report = error.to_string();
        assert!(report.contains(cause) && !report.contains("\nerror: "), "{assignment}: {report}");
    }
}

#[test]
fn a_senseless_cluster_is_refused() {
    assert_refused(None, "
        spec.cloudProvider=aws => expected `openstack`
        spec.kubernetesVersion=1.29.9 => oldest supported version is 1.30
        spec.kubernetesVersion=latest => expected a version
        spec.networkCIDR=10.0.0.1/16 => did you mean 10.0.0.0/16?
        spec.networkCIDR=fd00::/64 => expected an IPv4 CIDR
        spec.networkCIDR= => missing `spec.networkCIDR`
        spec.networkCIDR=10.0.0.0/26 => no free block
        spec.networkCIDR=100.96.0.0/16 => overlaps the servers'
        spec.subnets[*].cidr=10.0.0.0/24 => overlaps subnet \"inner\"
        spec.subnets[0].cidr=10.1.0.0/24 => outside spec.networkCIDR
        spec.subnets[0].cidr=10.0.255.0/30 => too small
        spec.subnets[1].name=inner => an earlier entry
        spec.subnets[1].name=a b => at most 63
        spec.subnets[*].id=abc => spec.networkID
        spec.podCIDR=100.64.0.0/11 => overlaps the Service range
        spec.serviceClusterIPRange=11.0.0.0/8 => /12 to /28
        spec.kubeDNS.serverIP=10.9.9.9 => outside the Service range
        spec.kubeDNS.upstreamNameservers=resolver => expected an address
        spec.networking.cilium={} => exactly one of
        spec.networking.calico.vxlanMode=Always => contradicts
        spec.etcdClusters[0].name=events => must be named `main`
        spec.etcdClusters[0].etcdMembers[1]={name: b, instanceGroup: later} => odd number
        spec.etcdClusters[0].etcdMembers[0].instanceGroup=workers => not a control plane
        spec.etcdClusters[0].etcdMembers[0].instanceGroup=plan => did you mean `plane`?
        spec.etcdClusters[0].etcdMembers[0].volumeSize=0 => at least 1
        spec.etcdClusters[0].manager.backupInterval=0 => expected at least 10s
        spec.etcdClusters[0].manager.backupInterval=1d => expected a duration
        spec.etcdClusters[0].manager.env=[{name: A B}] => variable name
        spec.api={dns: {}, loadBalancer: {}} => not both
        spec.isolateMasters=true => unsupported field
        spec.networking.calico={version: v3.31.0, hash: abc} => SHA-256
        spec.cloudConfig.openstack.router.dnsServers=1.1.1.1;8.8.8.8 => separated by commas
        spec.cloudConfig={manageStorageClasses: true, openstack: {blockStorage: {createStorageClass: false}}} => contradicts
        spec.cloudLabels=KubernetesCluster=x => reserved
        spec.additionalSans=a b => DNS name or an address
        spec.assets.fileRepository=mirror.example.org => expected a URL
        spec.assets.containerProxy=https://mirror.example.org => no scheme
        spec.egressProxy.excludes=a => name the proxy
        spec.kubeAPIServer.serviceNodePortRange=9-1 => expected a range
        spec.kubeAPIServer.featureGates=A=maybe => `true` or `false`
        spec.kubelet.maxPods=1.5 => whole number
        spec.kubelet.evictionHard=memory.available=1Gi => signal<value
        spec.fileAssets=[{name: a, path: /etc/../x}] => absolute path
        spec.fileAssets=[{name: a, mode: 0999}] => octal
        spec.fileAssets=[{name: a, isBase64: true, content: '!'}] => not base64
        spec.hooks=[{name: ../a, manifest: x}] => systemd unit
        spec.hooks=[{name: a}] => `manifest` or `execContainer`
        spec.sysctlParameters=vm.swappiness => key=value
        spec.containerd.packages.urlAmd64=https://example.org/c.tgz => SHA-256
        spec.containerd.registryMirrors=../x=https://example.org => registry's host
        spec.rollingUpdate.maxSurge=-1 => expected a count");
}

#[test]
fn a_senseless_group_is_refused() {
    assert_refused(Some("plane"), "spec.minSize=0 => needs a server");
    assert_refused(Some("workers"), "
        spec.role=APIServer => expected `Master`
        spec.image= => Glance image
        spec.minSize=-1 => at least 0
        spec={role: Node, image: a, minSize: 3, maxSize: 2} => less than minSize
        spec.subnets=inner,inner => twice
        spec.taints=gpu => key=value:Effect
        spec.taints=a=b:NoSchedule,a=c:NoSchedule => an earlier taint
        spec.nodeLabels=team=a b => in the value
        spec.additionalUserData=[{name: a, content: b}] => missing
        metadata.annotations=openstack.kops.io/osVolumeBot=true => did you mean `osVolumeBoot`?
        metadata.annotations=openstack.kops.io/osVolumeSize=20G => number of GB
        metadata.annotations=openstack.kops.io/serverGroupAffinity=apart => anti-affinity
        metadata.annotations=openstack.kops.io/allowedAddressPair/0=10.0.0.1,zz => MAC
        metadata.annotations={openstack.kops.io/serverGroupName: plane, openstack.kops.io/serverGroupAffinity: affinity} => shares a server group");
    let twins = edited(&[("name: workers", "name: Plane")]);
    assert!(failure(create(twins)).contains("would get the same names"));
}

#[test]
fn a_subnet_without_a_zone_is_named_after_it() {
    let change = with(None, &["spec.subnets[*].zone=", "spec.subnets[1].name=utility-inner"]);
    let subnets = change.unwrap().manifests.resolve().unwrap().cluster.subnets;
    assert_eq!([&subnets[0].zone, &subnets[1].zone], ["inner", "inner"]);
}

#[test]
fn annotations_are_parsed() {
    let annotations = [
        "osVolumeBoot=enabled",
        "osVolumeSize=40",
        "serverGroupName=pool",
        "allowedAddressPair/vip=10.0.0.9, FA:16:3E:00:00:01",
    ];
    let sets = annotations.map(|text| format!("metadata.annotations=openstack.kops.io/{text}"));
    let change = with(Some("workers"), &sets.each_ref().map(String::as_str)).unwrap();
    let group = &change.manifests.resolve().unwrap().groups[1];
    assert_eq!(group.boot_volume, Some(BootVolume { size: Some(40), kind: None }));
    assert_eq!((&*group.server_group_name, &*group.server_group_policy), ("pool", "anti-affinity"));
    let (address, mac) = ("10.0.0.9/32".parse().unwrap(), Some("fa:16:3e:00:00:01".into()));
    assert_eq!(group.allowed_address_pairs, [AddressPair { address, mac }]);
}

#[test]
fn fields_without_effect_are_named_once() {
    let text = FILE
        .replace("  image:", "  rootVolumeIops: 50\n  image:")
        .replace("    zone:", "    region: one\n    zone:")
        .replace(
            "  networking:",
            "  iam: {legacy: false, allowContainerRegistry: true}\n  networking:",
        );
    assert_eq!(
        create(text).unwrap().warnings,
        [
            "Cluster shop.example.org: no effect on OpenStack: spec.iam.allowContainerRegistry, spec.subnets[].region",
            "InstanceGroup plane, workers: no effect on OpenStack: spec.rootVolumeIops",
        ]
    );
}

#[test]
fn only_the_backup_settings_of_main_count() {
    let warnings = |index| {
        let edit = format!("spec.etcdClusters[{index}].manager.backupRetentionDays=7");
        let events =
            "spec.etcdClusters[1]={name: events, etcdMembers: [{name: a, instanceGroup: plane}]}";
        with(None, &[events, &edit]).unwrap().warnings.concat()
    };
    assert!(!warnings(0).contains("backupRetentionDays"));
    assert!(warnings(1).contains("[1].manager.backupRetentionDays has no effect"));
}

#[test]
fn the_api_has_a_balancer_only_where_the_cloud_block_has_one() {
    let balancer = |sets: &[&str]| {
        let resolved = with(None, sets).unwrap().manifests.resolve().unwrap();
        (resolved.cluster.api.load_balancer.map(|lb| lb.kind), resolved.warnings.len())
    };
    let octavia = "spec.cloudConfig.openstack.loadbalancer.useOctavia=false";
    let router = "spec.cloudConfig.openstack.router.externalNetwork=public";
    let public = "spec.api.loadBalancer.type=Public";
    assert_eq!(balancer(&[public]), (None, 1));
    assert_eq!(balancer(&[octavia, router]), (Some(LoadBalancerType::Public), 0));
    assert_eq!(balancer(&[octavia]), (Some(LoadBalancerType::Internal), 0));
    assert_eq!(balancer(&[octavia, router, "spec.api.dns={}"]), (None, 0));
    assert!(failure(with(None, &[octavia, public])).contains("or use Internal"));
}

#[test]
fn another_clouds_value_is_passed_over_with_a_warning() {
    let resolved = |set: &str| with(None, &[set]).unwrap().manifests.resolve().unwrap();
    for (given, left, warning) in [
        ("networking={amazonvpc: {imageName: a}}", "networking={cilium: {}}", "therefore Cilium"),
        ("networking={gce: {}}", "networking={cilium: {}}", "spec.networking.gce"),
        ("networking={lyftvpc: {}, calico: {}}", "networking={calico: {}}", "lyftvpc"),
        ("networking={cilium: {ipam: eni}}", "networking={cilium: {}}", "`eni` in"),
        ("sshAccess=[pl-0a1b, 192.0.2.0/24]", "sshAccess=[192.0.2.0/24]", "lets nobody in"),
        ("kubernetesApiAccess=[pl-0a1b]", "kubernetesApiAccess=[]", "`pl-0a1b` in"),
        ("nodePortAccess=[pl-0a1b]", "nodePortAccess=[]", "lets nobody in"),
    ] {
        let [given, left] = [given, left].map(|it| resolved(&format!("spec.{it}")));
        assert_eq!(serde_json::json!(given.cluster), serde_json::json!(left.cluster));
        assert!(given.warnings.concat().contains(warning), "{:?}", given.warnings);
    }
}

#[test]
fn a_cluster_can_be_stored_before_it_is_complete() {
    let (cluster, rest) = FILE.split_once("---").unwrap();
    let alone = create(cluster).unwrap().manifests;
    let lacking = failure(alone.resolve());
    assert!(lacking.contains("no control-plane") && lacking.contains("no SSH public key"));
    assert_eq!(input(rest).apply(NAME, Some(&alone), Mode::Create).unwrap().manifests, stored());
    assert!(failure(create(rest)).contains("neither in the input nor in the state store"));

    let second_plane = with(Some("workers"), &["spec.role=ControlPlane"]).unwrap().manifests;
    assert!(failure(second_plane.resolve()).contains("workers has no member here"));
}

#[test]
fn what_would_stop_the_autoscaler_is_refused_unless_it_is_off() {
    assert_refused(
        None,
        "
        spec.clusterAutoscaler.expander=price => `least-waste`
        spec.clusterAutoscaler.scaleDownUtilizationThreshold=50% => from 0 to 1
        spec.clusterAutoscaler.scaleDownUtilizationThreshold=1.5 => from 0 to 1
        spec.clusterAutoscaler.scaleDownUnneededTime=600 => expected a duration
        spec.clusterAutoscaler.newPodScaleUpDelay=3000000h => 292 years
        spec.clusterAutoscaler.maxNodeProvisionTime=15s => at least 1m
        spec.clusterAutoscaler.memoryRequest=1e2Mi => not both
        spec.clusterAutoscaler.image=a b => without spaces
        spec.clusterAutoscaler.customPriorityExpanderConfig={high: [gpu]} => not a whole number
        spec.clusterAutoscaler.podAnnotations={'a b': c} => podAnnotations
    ",
    );
    let off = "  clusterAutoscaler: {enabled: false, expander: price, novel: 1}\n  cloudProvider:";
    let spec = create(edited(&[("  cloudProvider:", off)])).unwrap().manifests.resolve().unwrap();
    assert!(spec.warnings.is_empty());
}

#[test]
fn a_priority_that_the_autoscaler_would_not_read_is_warned_of() {
    for (settings, expected) in [
        ("expander: priority", ""),
        ("expander: random", "autoscalePriority has no effect without"),
        ("expander: priority, customPriorityExpanderConfig: {'1': [a]}", "no effect beside"),
        ("expander: priority, scaleDownUnreadyTime: 20m", "scaleDownUnreadyTime"),
    ] {
        let block = format!("  clusterAutoscaler: {{enabled: true, {settings}}}\n  cloudProvider:");
        let group = "role: Node\n  minSize: 1\n  maxSize: 5\n  autoscalePriority: 7";
        let change = create(edited(&[("  cloudProvider:", &block), ("role: Node", group)]));
        let said = change.unwrap().manifests.resolve().unwrap().warnings.concat();
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{said}");
    }
}
