//! Every field by name. There are no wildcards, so that a new field needs a line here.

use super::Proof::{self, Edit, Loss, Observed};
use super::Reach::{self, Addons, Cloud, ControlPlanes, Nodes, Servers};
use super::{Class, Harm, effective};
use crate::spec::Kind::{self, Cluster, InstanceGroup, SshCredential};

const fn inert(why: &'static str) -> Class {
    Class::new(Reach::Nothing, Harm::None, why)
}

const fn disrupts(reach: Reach, proof: Proof, how: &'static str) -> Class {
    Class::new(reach, Harm::Disrupts(proof), how)
}

const fn refused(reach: Reach, proof: Proof, why: &'static str) -> Class {
    Class::new(reach, Harm::Refused(proof), why)
}

// These change nothing that runs.
const UNREAD: Class = inert("it is only stored");
const ONE_CHOICE: Class = inert("there is no other choice");

// These change in place.
const CLOUD: Class = Class::new(Cloud, Harm::None, "");
const ACCESS: Class = CLOUD.but("connections that it no longer allows are cut");
const ADDONS: Class = Class::new(Addons, Harm::None, "");

const WORKERS: Class =
    ADDONS.but("control planes whose nodeup is too old to manage workers become outdated");

// These outdate servers.
const CONTROL_PLANES: Class = Class::new(ControlPlanes, Harm::None, "");
const NODES: Class = Class::new(Nodes, Harm::None, "");
const SERVERS: Class = Class::new(Servers, Harm::None, "");

// These disrupt.
const API_NAMES: Class = disrupts(
    ControlPlanes,
    Loss(effective::api_names),
    "clients that reach the API by a name that goes need a new kubeconfig",
);
const AUDIENCES: Class = disrupts(
    ControlPlanes,
    Loss(effective::audiences),
    "service-account tokens for an audience that goes are rejected until their pods restart",
);
const AUTHORIZERS: Class = disrupts(
    ControlPlanes,
    Loss(effective::authorizers),
    "users and pods that only the former authorization mode let in are denied",
);
const CLIENT_CA: Class = disrupts(
    ControlPlanes,
    Edit,
    "nodes and users are locked out unless the new file has the CA of their certificates",
);
const CONTROLLER_NAME: Class = disrupts(
    Addons,
    Loss(effective::controller_name),
    "the cloud controller may no longer find the balancers of Services, and make new ones",
);
const DATA_PLANE: Class = disrupts(
    Addons,
    Edit,
    "connections to pods and Services may be cut while the nodes change over",
);
const DNS_CACHE: Class = disrupts(
    Nodes,
    Loss(effective::dns_cache),
    "pods that ask the former DNS cache resolve no names until their node is replaced",
);
const DNS_DOMAIN: Class = disrupts(
    Nodes,
    Loss(effective::dns_domain),
    "pods resolve no Service's name while their node's DNS domain is not the one that CoreDNS \
     serves, and names under the former domain end",
);
const ENCRYPTION: Class = disrupts(
    ControlPlanes,
    Edit,
    "stored Secrets cannot be read unless the new file has the keys that encrypted them",
);
const ETCD_QUOTA: Class =
    disrupts(Cloud, Observed, "etcd's members restart, one at a time; a smaller size is refused");
const ISSUERS: Class = disrupts(
    ControlPlanes,
    Loss(effective::issuers),
    "service-account tokens of an issuer that goes are rejected, so pods lose the API until they \
     restart; `additionalServiceAccountIssuers` can keep it",
);
const KUBELET_FOLDER: Class = disrupts(
    Nodes,
    Edit,
    "the CSI driver moves to the new folder at once, and a worker mounts no volume until it is \
     replaced",
);
const MTU: Class =
    disrupts(Servers, Observed, "running servers keep their old MTU, and may lose large packets");
const NEW_ADDRESSES: Class = disrupts(Cloud, Observed, "servers get other floating IPs");
const NEW_BALANCER: Class =
    disrupts(Cloud, Observed, "the API cannot be reached until the new balancer is active");
const OIDC_CLIENT: Class = disrupts(
    ControlPlanes,
    Loss(effective::oidc_client),
    "users who log in with the former OIDC issuer or client are rejected",
);
const OTHER_ETCD: Class = disrupts(
    ControlPlanes,
    Edit,
    "no data is moved, so the objects in an etcd that the API server leaves are gone from the \
     cluster",
);
const TOKEN_KEYS: Class = disrupts(
    ControlPlanes,
    Edit,
    "service-account tokens are rejected unless the API server has the key that signed them",
);

// These are refused on a live cluster.
const API_ADDRESS: Class = refused(Cloud, Observed, "the API's address would move");
const BOTH_RANGES: Class = refused(
    ControlPlanes,
    Loss(effective::both_ranges),
    "the pod and Service ranges are cut from it, unless they are given",
);
const DNS_ADDRESS: Class = refused(Nodes, Edit, "CoreDNS's Service cannot change its address");
const ETCD_MEMBERS: Class =
    refused(Cloud, Observed, "members can be added, but not renamed, moved or taken out");
const ETCD_VOLUME: Class = refused(Cloud, Observed, "etcd's volumes would be replaced");
const NETWORK: Class = refused(Cloud, Observed, "a subnet that servers are on cannot be replaced");
const POD_NETWORK: Class = refused(Addons, Observed, "running pods would lose their network");
const POD_RANGE: Class = refused(
    ControlPlanes,
    Loss(effective::pod_range),
    "the controller manager does not start while a node's pods are outside its range",
);
const ROUTER: Class = refused(
    Cloud,
    Observed,
    "floating IPs depend on the router; without any, subnets are only cut off while it changes",
);
const SERVICE_RANGE: Class = refused(
    ControlPlanes,
    Loss(effective::service_range),
    "Services keep their addresses, and pods would lose the API and DNS",
);
const ZONE_HINTS: Class = refused(Cloud, Observed, "Neutron takes zone hints only at creation");

/// Blocks that have the same fields, and the names of those fields by class.
type Section = (&'static [(Kind, &'static str)], &'static [(Class, &'static str)]);

#[rustfmt::skip]
pub const TABLE: &[Section] = &[
    (&[(Cluster, "metadata"), (InstanceGroup, "metadata"), (SshCredential, "metadata")], &[
        (UNREAD, "creationTimestamp generation labels"),
        (inert("another name makes another document"), "name"),
    ]),
    (&[(Cluster, "metadata"), (SshCredential, "metadata")], &[
        (UNREAD, "annotations"),
    ]),
    (&[(Cluster, "spec")], &[
        (CLOUD, "cloudLabels networkCIDR"),
        (ACCESS, "kubernetesApiAccess nodePortAccess sshAccess"),
        (CLOUD.but("the records that it leaves out are deleted"), "dnsZone topology.dns.type"),
        (ADDONS, "addons[].manifest cloudConfig.manageStorageClasses useHostCertificates"),
        (NODES,
            "assets.containerProxy assets.containerRegistry assets.fileRepository \
            egressProxy.excludes egressProxy.httpProxy.host egressProxy.httpProxy.port \
            ntp.managed packages sysctlParameters updatePolicy"),
        (NODES.but("only as far as it moves a version"), "channel"),
        (NODES.but("an older minor, or a step over one, is refused"), "kubernetesVersion"),
        (SERVERS, "sshKeyName"),
        (CONTROL_PLANES.but("dropping keys that are in use is refused"), "encryptionConfig"),
        (API_NAMES, "additionalSans masterPublicName"),
        (AUTHORIZERS, "authorization.alwaysAllow authorization.rbac"),
        (DNS_DOMAIN, "clusterDNSDomain"),
        (API_ADDRESS, "api.dns"),
        (NETWORK, "networkID"),
        (POD_NETWORK, "networking.cni podCIDR"),
        (SERVICE_RANGE, "serviceClusterIPRange"),
        (BOTH_RANGES, "nonMasqueradeCIDR"),
        (ONE_CHOICE, "cloudProvider containerRuntime"),
        (inert("the state store in use decides"), "configBase"),
        (inert("only commands read it"), "deletionProtection"),
        (inert("none of its fields has an effect"),
            "authentication externalDns iam topology.bastion"),
    ]),
    (&[(Cluster, "spec.api.loadBalancer")], &[
        (CLOUD,
            "additionalPorts idleTimeoutSeconds monitor.delay monitor.maxRetries \
            monitor.maxRetriesDown monitor.timeout useForInternalApi"),
        (API_ADDRESS, "floatingIP type"),
        (API_ADDRESS.kept(), "fixedIP"),
        (NEW_BALANCER.kept(), "availabilityZone flavor"),
    ]),
    (&[(Cluster, "spec.cloudConfig.openstack")], &[
        (CLOUD, "floatingIPPools[].maxIPs floatingIPPools[].reclaimPolicy tags"),
        (NEW_ADDRESSES, "floatingIPPools[].floatingIPNetwork floatingIPPools[].name"),
        (CLOUD.but("a server whose address leaves the list gets another"),
            "floatingIPPools[].preAllocatedFloatingIPs"),
        (ADDONS, "monitor.delay monitor.maxRetries monitor.timeout"),
        (CONTROL_PLANES.but("the add-ons follow at once"), "insecureSkipVerify"),
        (SERVERS, "metadata.configDrive"),
    ]),
    (&[(Cluster, "spec.cloudConfig.openstack.blockStorage")], &[
        (ADDONS,
            "clusterName createStorageClass csiPluginImage csiTopologySupport ignore-volume-az \
            ignore-volume-microversion metricsEnabled"),
        (inert("the driver speaks only v3"), "bs-version"),
        (ETCD_VOLUME, "override-volume-az"),
    ]),
    (&[(Cluster, "spec.cloudConfig.openstack.loadbalancer")], &[
        (ADDONS,
            "enableIngressHostname floatingNetwork floatingNetworkID ingressHostnameSuffix \
            manageSecurityGroups"),
        (CLOUD, "method"),
        (NEW_BALANCER.kept(), "flavorID provider"),
        (inert("only floating IPs that are made from now on come from it"), "floatingSubnet"),
        (CLOUD.but("a move between Octavia and Neutron LBaaS is refused"), "useOctavia"),
    ]),
    (&[(Cluster, "spec.cloudConfig.openstack.network")], &[
        (ADDONS, "addressSortOrder internalNetworkNames ipv6SupportDisabled publicNetworkNames"),
        (ZONE_HINTS, "availabilityZoneHints"),
        (MTU.kept(), "mtu"),
    ]),
    (&[(Cluster, "spec.cloudConfig.openstack.router")], &[
        (CLOUD, "dnsServers"),
        (CLOUD.kept(), "externalSubnet"),
        (ZONE_HINTS, "availabilityZoneHints"),
        (ROUTER, "externalNetwork id"),
    ]),
    (&[
        (Cluster, "spec.cloudConfig.openstack.securityGroupRules.allNodes[]"),
        (Cluster, "spec.cloudConfig.openstack.securityGroupRules.bastion[]"),
        (Cluster, "spec.cloudConfig.openstack.securityGroupRules.controlPlane[]"),
        (Cluster, "spec.cloudConfig.openstack.securityGroupRules.workers[]"),
    ], &[
        (ACCESS,
            "direction etherType portRangeMax portRangeMin protocol remoteGroup remoteIPPrefix \
            remoteManagedGroups"),
    ]),
    (&[(Cluster, "spec.subnets[]")], &[
        (NETWORK, "cidr id name"),
        (SERVERS.but("where an etcd volume would have to move, it is refused"), "zone"),
        (CONTROL_PLANES.but("floating IPs come or go at once"), "type"),
    ]),
    (&[(Cluster, "spec.etcdClusters[]")], &[
        (CONTROL_PLANES,
            "cpuRequest heartbeatInterval leaderElectionTimeout manager.env[].name \
            manager.env[].value manager.listenMetricsURLs memoryRequest"),
        (CONTROL_PLANES.but("an older minor, or a step over one, is refused"), "image version"),
        (CLOUD, "backups.backupStore manager.backupInterval manager.backupRetentionDays"),
        (ETCD_MEMBERS, "etcdMembers[].instanceGroup etcdMembers[].name name"),
        (ETCD_VOLUME.kept(), "etcdMembers[].volumeType"),
        (ETCD_QUOTA, "etcdMembers[].volumeSize"),
        (ONE_CHOICE, "provider"),
    ]),
    (&[(Cluster, "spec.kubeAPIServer")], &[
        (CONTROL_PLANES,
            "admissionControlConfigFile advertiseAddress allowPrivileged anonymousAuth \
            apiServerCount appendAdmissionPlugins auditLogFormat auditLogMaxAge \
            auditLogMaxBackups auditLogMaxSize auditLogPath auditPolicyFile \
            auditWebhookBatchBufferSize auditWebhookBatchMaxSize auditWebhookBatchMaxWait \
            auditWebhookBatchThrottleBurst auditWebhookBatchThrottleEnable \
            auditWebhookBatchThrottleQps auditWebhookConfigFile auditWebhookInitialBackoff \
            auditWebhookMode authenticationConfigFile authenticationTokenWebhookCacheTtl \
            authenticationTokenWebhookConfigFile authorizationWebhookCacheAuthorizedTtl \
            authorizationWebhookCacheUnauthorizedTtl authorizationWebhookConfigFile bindAddress \
            compactionInterval corsAllowedOrigins cpuLimit cpuRequest \
            defaultNotReadyTolerationSeconds defaultUnreachableTolerationSeconds \
            deleteCollectionWorkers disableAdmissionPlugins enableAdmissionPlugins \
            enableAggregatorRouting enableBootstrapTokenAuth enableContentionProfiling \
            enableProfiling env[].name env[].value etcdCaFile etcdCertFile etcdKeyFile eventTTL \
            featureGates goawayChance http2MaxStreamsPerConnection image \
            kubeletCertificateAuthority kubeletClientCertificate kubeletClientKey \
            kubeletPreferredAddressTypes logFormat logLevel maxMutatingRequestsInflight \
            maxRequestsInflight memoryLimit memoryRequest minRequestTimeout oidcCAFile \
            oidcGroupsClaim oidcGroupsPrefix oidcRequiredClaim oidcUsernameClaim \
            oidcUsernamePrefix proxyClientCertFile proxyClientKeyFile requestheaderAllowedNames \
            requestheaderClientCAFile requestheaderExtraHeaderPrefixes requestheaderGroupHeaders \
            requestheaderUsernameHeaders requestTimeout runtimeConfig securePort \
            serviceAccountExtendTokenExpiration serviceAccountJWKSURI serviceNodePortRange \
            storageBackend storageInitializationTimeout strictTransportSecurityDirectives \
            tlsCertFile tlsCipherSuites tlsMinVersion tlsPrivateKeyFile tokenAuthFile watchCache \
            watchCacheSizes"),
        (SERVICE_RANGE, "serviceClusterIPRange"),
        (ISSUERS, "additionalServiceAccountIssuers serviceAccountIssuer"),
        (AUDIENCES, "apiAudiences"),
        (AUTHORIZERS, "authorizationMode"),
        (OIDC_CLIENT, "oidcClientID oidcIssuerURL"),
        (TOKEN_KEYS, "serviceAccountKeyFile serviceAccountSigningKeyFile"),
        (CLIENT_CA, "clientCAFile"),
        (ENCRYPTION, "encryptionProviderConfig"),
        (OTHER_ETCD, "etcdServers etcdServersOverrides"),
    ]),
    (&[(Cluster, "spec.kubeControllerManager")], &[
        (CONTROL_PLANES,
            "allocateNodeCIDRs attachDetachReconcileSyncPeriod authenticationKubeconfig \
            authorizationAlwaysAllowPaths authorizationKubeconfig bindAddress cidrAllocatorType \
            cloudProvider clusterName ClusterSigningDuration concurrentDeploymentSyncs \
            concurrentEndpointSyncs concurrentHorizontalPodAustoscalerSyncs concurrentJobSyncs \
            concurrentNamespaceSyncs concurrentRcSyncs concurrentReplicasetSyncs \
            concurrentResourceQuotaSyncs concurrentServiceaccountTokenSyncs \
            concurrentServiceSyncs configureCloudRoutes controllers cpuLimit cpuRequest \
            disableAttachDetachReconcileSync enableContentionProfiling enableLeaderMigration \
            enableProfiling endpointSliceUpdatesBatchPeriod endpointUpdatesBatchPeriod \
            externalCloudVolumePlugin featureGates \
            horizontalPodAutoscalerCpuInitializationPeriod \
            horizontalPodAutoscalerDownscaleStabilization \
            horizontalPodAutoscalerInitialReadinessDelay horizontalPodAutoscalerSyncPeriod \
            horizontalPodAutoscalerTolerance image kubeAPIBurst kubeAPIQPS \
            leaderElection.leaderElect leaderElection.leaderElectLeaseDuration \
            leaderElection.leaderElectRenewDeadlineDuration \
            leaderElection.leaderElectResourceLock leaderElection.leaderElectResourceName \
            leaderElection.leaderElectResourceNamespace leaderElection.leaderElectRetryPeriod \
            logFormat logLevel master memoryLimit memoryRequest minResyncPeriod nodeCIDRMaskSize \
            nodeMonitorGracePeriod nodeMonitorPeriod rootCAFile terminatedPodGCThreshold \
            tlsCertFile tlsCipherSuites tlsMinVersion tlsPrivateKeyFile \
            useServiceAccountCredentials"),
        (POD_RANGE, "clusterCIDR"),
        (TOKEN_KEYS, "serviceAccountPrivateKeyFile"),
    ]),
    (&[(Cluster, "spec.kubeScheduler")], &[
        (CONTROL_PLANES,
            "authenticationKubeconfig authorizationAlwaysAllowPaths authorizationKubeconfig \
            bindAddress burst cpuLimit cpuRequest enableContentionProfiling enableProfiling \
            featureGates image kubeAPIBurst kubeAPIQPS leaderElection.leaderElect \
            leaderElection.leaderElectLeaseDuration \
            leaderElection.leaderElectRenewDeadlineDuration \
            leaderElection.leaderElectResourceLock leaderElection.leaderElectResourceName \
            leaderElection.leaderElectResourceNamespace leaderElection.leaderElectRetryPeriod \
            logFormat logLevel master memoryLimit memoryRequest qps tlsCertFile tlsCipherSuites \
            tlsMinVersion tlsPrivateKeyFile"),
    ]),
    (&[
        (Cluster, "spec.kubelet"),
        (Cluster, "spec.masterKubelet"),
        (InstanceGroup, "spec.kubelet"),
    ], &[
        (NODES,
            "allowedUnsafeSysctls anonymousAuth authenticationTokenWebhook \
            authenticationTokenWebhookCacheTtl authorizationMode cgroupDriver cgroupRoot \
            clientCaFile cloudProvider clusterDNS containerLogMaxFiles containerLogMaxSize \
            cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy \
            crashLoopBackOffMaxContainerRestartPeriod enableDebuggingHandlers \
            enforceNodeAllocatable eventBurst eventQPS eventRecordQPS evictionHard \
            evictionMaxPodGracePeriod evictionMinimumReclaim evictionPressureTransitionPeriod \
            evictionSoft evictionSoftGracePeriod experimentalAllocatableIgnoreEviction \
            failSwapOn featureGates hairpinMode housekeepingInterval imageGCHighThresholdPercent \
            imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge \
            kernelMemcgNotification kubeAPIQPS kubeletCgroups kubeReserved kubeReservedCgroup \
            logFormat logLevel maxParallelImagePulls maxPods memorySwapBehavior nodeLabels \
            nodeLeaseDurationSeconds nodeStatusUpdateFrequency podCIDR podPidsLimit \
            protectKernelDefaults readOnlyPort registerNode registryBurst registryPullQPS \
            resolvConf rotateCertificates runtimeCgroups runtimeRequestTimeout seccompDefault \
            serializeImagePulls shutdownGracePeriod shutdownGracePeriodCriticalPods \
            streamingConnectionIdleTimeout systemCgroups systemReserved systemReservedCgroup \
            taints tlsCertFile tlsCipherSuites tlsMinVersion tlsPrivateKeyFile \
            topologyManagerPolicy volumePluginDirectory volumeStatsAggPeriod"),
        (DNS_DOMAIN, "clusterDomain"),
    ]),
    (&[(Cluster, "spec.kubelet")], &[
        (KUBELET_FOLDER, "rootDir"),
    ]),
    (&[(Cluster, "spec.masterKubelet"), (InstanceGroup, "spec.kubelet")], &[
        (NODES, "rootDir"),
    ]),
    (&[(Cluster, "spec.containerd"), (InstanceGroup, "spec.containerd")], &[
        (NODES,
            "configAdditions configOverride logLevel nri.enabled nri.pluginRegistrationTimeout \
            nri.pluginRequestTimeout packages.hashAmd64 packages.hashArm64 packages.urlAmd64 \
            packages.urlArm64 registryMirrors root runc.packages.hashAmd64 \
            runc.packages.hashArm64 runc.packages.urlAmd64 runc.packages.urlArm64 runc.version \
            sandboxImage selinuxEnabled skipInstall state version"),
        (inert("no server is replaced for a tool; those made from now on follow it"),
            "installCriCtl"),
    ]),
    (&[(Cluster, "spec.fileAssets[]"), (InstanceGroup, "spec.fileAssets[]")], &[
        (NODES, "content isBase64 mode name path roles"),
    ]),
    (&[(Cluster, "spec.hooks[]"), (InstanceGroup, "spec.hooks[]")], &[
        (NODES,
            "before disabled execContainer.command execContainer.environment execContainer.image \
            manifest name requires roles useRawManifest"),
    ]),
    (&[(Cluster, "spec.rollingUpdate"), (InstanceGroup, "spec.rollingUpdate")], &[
        (inert("the next roll follows it"), "drainAndTerminate maxSurge maxUnavailable"),
    ]),
    (&[(Cluster, "spec.networking.calico")], &[
        (ADDONS, "hash"),
        (ADDONS,
            "allowIPForwarding bpfExternalServiceMode bpfKubeProxyIptablesCleanupEnabled \
            bpfLogLevel chainInsertMode cpuRequest iptablesBackend ipv4AutoDetectionMethod \
            logSeverityScreen mtu nftablesMode prometheusGoMetricsEnabled \
            prometheusMetricsEnabled prometheusMetricsPort prometheusProcessMetricsEnabled \
            registry typhaPrometheusMetricsEnabled typhaPrometheusMetricsPort typhaReplicas \
            version"),
        (POD_NETWORK, "crossSubnet encapsulationMode ipipMode vxlanMode"),
        (DATA_PLANE, "bpfEnabled wireguardEnabled"),
    ]),
    (&[(Cluster, "spec.networking.cilium")], &[
        (ADDONS, "hash"),
        (ADDONS,
            "agentPodAnnotations agentPrometheusPort autoDirectNodeRoutes bpfCTGlobalAnyMax \
            bpfCTGlobalTCPMax bpfLBAlgorithm bpfLBMaglevTableSize bpfLBMapMax bpfLBSock \
            bpfLBSockHostNSOnly bpfNATGlobalMax bpfNeighGlobalMax bpfPolicyMapMax cniExclusive \
            cpuRequest debug disableEndpointCRD disableMasquerade enableBPFMasquerade \
            enableEndpointHealthChecking enableHostFirewall enableHostReachableServices \
            enableL7Proxy enableLocalRedirectPolicy enablePolicy enablePrometheusMetrics \
            enableServiceTopology enableUnreachableRoutes extraConfig gatewayAPI.enabled \
            gatewayAPI.enableSecretsSync hubble.enabled hubble.metrics identityAllocationMode \
            identityChangeGracePeriod ingress.defaultLoadBalancerMode ingress.enabled \
            ingress.enableSecretsSync ingress.enforceHttps \
            ingress.loadBalancerAnnotationPrefixes ingress.sharedLoadBalancerServiceName \
            memoryRequest metrics monitorAggregation nodeEncryption operatorPodAnnotations \
            preallocateBPFMaps registry toFqdnsDnsRejectResponseCode version"),
        (POD_NETWORK, "ipam tunnel"),
        (DATA_PLANE,
            "chainingMode clusterID clusterName enableEncryption enableNodePort encryptionType"),
    ]),
    (&[(Cluster, "spec.networking.flannel")], &[
        (ADDONS, "hash version"),
        (ADDONS, "iptablesResyncSeconds"),
        (POD_NETWORK, "backend"),
    ]),
    (&[(Cluster, "spec.kubeProxy")], &[
        (ADDONS,
            "bindAddress clusterCIDR conntrackMaxPerCore conntrackMin cpuLimit cpuRequest \
            featureGates image ipvsExcludeCidrs ipvsMinSyncPeriod ipvsScheduler ipvsSyncPeriod \
            logLevel memoryLimit memoryRequest metricsBindAddress"),
        (DATA_PLANE, "enabled proxyMode"),
    ]),
    (&[(Cluster, "spec.kubeDNS")], &[
        (ADDONS,
            "affinity coreDNSImage cpuRequest externalCoreFile memoryLimit memoryRequest \
            nodeLocalDNS.additionalConfig nodeLocalDNS.cpuRequest nodeLocalDNS.externalCoreFile \
            nodeLocalDNS.forwardToKubeDNS nodeLocalDNS.image nodeLocalDNS.memoryRequest \
            nodeLocalDNS.podAnnotations podAnnotations stubDomains tolerations \
            upstreamNameservers"),
        (DNS_DOMAIN, "domain"),
        (DNS_ADDRESS, "serverIP"),
        (DNS_CACHE, "nodeLocalDNS.enabled nodeLocalDNS.localIP"),
        (ONE_CHOICE, "provider"),
    ]),
    (&[(Cluster, "spec.cloudControllerManager")], &[
        (ADDONS,
            "concurrentNodeSyncs controllers cpuRequest image leaderElection.leaderElect \
            leaderElection.leaderElectLeaseDuration \
            leaderElection.leaderElectRenewDeadlineDuration \
            leaderElection.leaderElectResourceLock leaderElection.leaderElectResourceName \
            leaderElection.leaderElectResourceNamespace leaderElection.leaderElectRetryPeriod \
            logLevel nodeStatusUpdateFrequency"),
        (CONTROLLER_NAME, "clusterName"),
    ]),
    (&[(Cluster, "spec.certManager")], &[
        (ADDONS, "defaultIssuer enabled featureGates image managed nameservers"),
    ]),
    (&[(Cluster, "spec.autoRepair")], &[
        (WORKERS, "enabled"),
        (ADDONS, "joinTimeout notReadyTimeout"),
    ]),
    (&[(Cluster, "spec.clusterAutoscaler")], &[
        (WORKERS, "enabled"),
        (ADDONS,
            "balanceSimilarNodeGroups cordonNodeBeforeTerminating cpuRequest \
            createPriorityExpanderConfig customPriorityExpanderConfig emitPerNodegroupMetrics \
            expander ignoreDaemonSetsUtilization image maxNodeProvisionTime memoryRequest \
            newPodScaleUpDelay podAnnotations scaleDownDelayAfterAdd scaleDownUnneededTime \
            scaleDownUtilizationThreshold skipNodesWithCustomControllerPods \
            skipNodesWithLocalStorage skipNodesWithSystemPods"),
    ]),
    (&[(Cluster, "spec.metricsServer")], &[
        (ADDONS, "enabled image insecure"),
    ]),
    (&[(Cluster, "spec.nodeProblemDetector")], &[
        (ADDONS, "cpuLimit cpuRequest enabled image memoryLimit memoryRequest"),
    ]),
    (&[(Cluster, "spec.snapshotController")], &[
        (ADDONS, "enabled installDefaultClass managed"),
    ]),
    (&[(InstanceGroup, "metadata")], &[
        (SERVERS.but("address pairs change in place, and only `openstack.kops.io/` ones are read"),
            "annotations"),
    ]),
    (&[(InstanceGroup, "spec")], &[
        (CLOUD, "additionalNetworks[].securityGroups additionalSecurityGroups cloudLabels minSize"),
        (CLOUD.but("servers gain, lose or change their floating IPs"),
            "associatePublicIp floatingIPPool"),
        (SERVERS,
            "additionalNetworks[].network additionalNetworks[].subnet \
            additionalUserData[].content additionalUserData[].name additionalUserData[].type \
            image machineType packages role rootVolumeSize rootVolumeType volumes[].name \
            volumes[].size volumes[].type"),
        (SERVERS.but("for a control plane it is refused"), "subnets zones"),
        (NODES,
            "sysctlParameters taints updatePolicy volumeMounts[].device volumeMounts[].filesystem \
            volumeMounts[].formatOptions volumeMounts[].mountOptions volumeMounts[].path"),
        (NODES.but("labels under `kubernetes.io` and `k8s.io` change in place"), "nodeLabels"),
        (CLOUD.but("it takes effect only with `clusterAutoscaler`"),
            "autoscale autoscalePriority maxSize"),
        (inert("it only names the volume for `volumeMounts`"), "volumes[].device"),
        (inert("the volume always goes with its server"), "volumes[].deleteOnTermination"),
    ]),
    (&[(SshCredential, "spec")], &[
        (SERVERS, "publicKey"),
    ]),
];
