//! The blocks that configure Kubernetes' own components: closed lists of keys, by type.
//!
//! `ignored` keys name flags that no supported Kubernetes has any more, or that nodeup must choose.

use std::collections::BTreeMap;

use derive_more::Deref;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Quantity;

/// The kubelet's fields in which `""` means something to kops: no resolver for pods, and the
/// kubelet's own thresholds.
pub const MAY_BE_EMPTY: [&str; 2] = ["evictionHard", "resolvConf"];

/// One component's block, by kops's key names. Every value has the type its key calls for;
/// durations and quantities are text.
#[derive(Debug, Clone, Default, PartialEq, Deref, Serialize, Deserialize)]
pub struct Settings(pub BTreeMap<String, Value>);

impl Settings {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    /// Empty if it is not given.
    pub fn list(&self, key: &str) -> Vec<&str> {
        let items = self.get(key).and_then(Value::as_array);
        items.into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// With `above` laid over it. Maps are merged; other values are replaced.
    pub fn under(&self, above: &Self) -> Self {
        let mut merged = self.clone();
        for (key, value) in above.iter() {
            match (merged.0.get_mut(key), value) {
                (Some(Value::Object(below)), Value::Object(above)) => below.extend(above.clone()),
                _ => drop(merged.0.insert(key.clone(), value.clone())),
            }
        }
        merged
    }
}

impl Quantity {
    /// The number that a quantity stands for, near enough to compare two.
    pub fn amount(text: &str) -> Option<f64> {
        nodeup_bundle::quantity(text)
    }
}

/// As Go reads a boolean.
pub fn go_bool(text: &str) -> Option<bool> {
    match text.trim() {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}

/// As Go's flags take values: lists as `a,b` and maps as `a=1,b=2`.
pub fn flag_text(value: &Value) -> String {
    let pair = |(key, value): (&String, &Value)| format!("{key}={}", flag_text(value));
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(flag_text)).join(","),
        Value::Object(pairs) => Vec::from_iter(pairs.iter().map(pair)).join(","),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// Key names, separated by white space.
#[derive(Default)]
struct KeysByType {
    text: &'static str,
    flags: &'static str,
    numbers: &'static str,
    durations: &'static str,
    quantities: &'static str,
    lists: &'static str,
    maps: &'static str,
    nested: Option<(&'static str, Schema)>,
    ignored: &'static str,
}

impl KeysByType {
    fn schema(self) -> Schema {
        let typed = [
            (self.text, json!({"type": "string"})),
            (self.flags, json!({"type": "boolean"})),
            (self.numbers, json!({"type": "integer"})),
            (self.durations, json!({"type": "string", "format": "go-duration"})),
            (self.quantities, json!({"type": "string", "format": "quantity"})),
            (self.lists, json!({"type": "array", "items": {"type": "string"}})),
            (self.maps, json!({"type": "object", "additionalProperties": {"type": "string"}})),
        ];
        let mut properties = Map::new();
        for (keys, schema) in typed {
            properties.extend(keys.split_whitespace().map(|key| (key.into(), schema.clone())));
        }
        properties.extend(self.nested.map(|(key, schema)| (key.into(), schema.into())));
        json_schema!({"type": "object", "properties": properties, "ignored": self.ignored})
    }
}

pub fn api_server(generator: &mut SchemaGenerator) -> Schema {
    KeysByType {
        text: "admissionControlConfigFile advertiseAddress auditLogFormat auditLogPath \
            auditPolicyFile auditWebhookConfigFile auditWebhookMode authenticationConfigFile \
            authenticationTokenWebhookConfigFile authorizationMode \
            authorizationWebhookConfigFile bindAddress clientCAFile encryptionProviderConfig \
            etcdCaFile etcdCertFile etcdKeyFile goawayChance image kubeletCertificateAuthority \
            kubeletClientCertificate kubeletClientKey logFormat oidcCAFile oidcClientID \
            oidcGroupsClaim oidcGroupsPrefix oidcIssuerURL oidcUsernameClaim oidcUsernamePrefix \
            proxyClientCertFile proxyClientKeyFile requestheaderClientCAFile \
            serviceAccountIssuer serviceAccountJWKSURI serviceAccountSigningKeyFile \
            serviceClusterIPRange serviceNodePortRange storageBackend tlsCertFile tlsMinVersion \
            tlsPrivateKeyFile tokenAuthFile",
        flags: "allowPrivileged anonymousAuth auditWebhookBatchThrottleEnable \
            enableAggregatorRouting enableBootstrapTokenAuth enableContentionProfiling \
            enableProfiling serviceAccountExtendTokenExpiration watchCache",
        numbers: "apiServerCount auditLogMaxAge auditLogMaxBackups auditLogMaxSize \
            auditWebhookBatchBufferSize auditWebhookBatchMaxSize auditWebhookBatchThrottleBurst \
            defaultNotReadyTolerationSeconds defaultUnreachableTolerationSeconds \
            deleteCollectionWorkers http2MaxStreamsPerConnection logLevel \
            maxMutatingRequestsInflight maxRequestsInflight minRequestTimeout securePort",
        durations: "auditWebhookBatchMaxWait auditWebhookInitialBackoff \
            authenticationTokenWebhookCacheTtl authorizationWebhookCacheAuthorizedTtl \
            authorizationWebhookCacheUnauthorizedTtl compactionInterval eventTTL requestTimeout \
            storageInitializationTimeout",
        quantities: "auditWebhookBatchThrottleQps cpuLimit cpuRequest memoryLimit memoryRequest",
        lists: "additionalServiceAccountIssuers apiAudiences appendAdmissionPlugins \
            corsAllowedOrigins disableAdmissionPlugins enableAdmissionPlugins etcdServers \
            etcdServersOverrides kubeletPreferredAddressTypes oidcRequiredClaim \
            requestheaderAllowedNames requestheaderExtraHeaderPrefixes requestheaderGroupHeaders \
            requestheaderUsernameHeaders serviceAccountKeyFile strictTransportSecurityDirectives \
            tlsCipherSuites watchCacheSizes",
        maps: "featureGates runtimeConfig",
        ignored: "address admissionControl auditDynamicConfiguration authorizationRbacSuperUser \
            basicAuthFile cloudProvider disableBasicAuth etcdQuorumRead \
            experimentalEncryptionProviderConfig insecureBindAddress insecurePort",
        nested: Some(("env", generator.subschema_for::<Vec<super::EnvVar>>())),
    }
    .schema()
}

pub fn controller_manager(_: &mut SchemaGenerator) -> Schema {
    KeysByType {
        text: "authenticationKubeconfig authorizationKubeconfig bindAddress cidrAllocatorType \
            cloudProvider clusterCIDR clusterName externalCloudVolumePlugin image logFormat \
            master minResyncPeriod rootCAFile serviceAccountPrivateKeyFile tlsCertFile \
            tlsMinVersion tlsPrivateKeyFile",
        flags: "allocateNodeCIDRs configureCloudRoutes disableAttachDetachReconcileSync \
            enableContentionProfiling enableLeaderMigration enableProfiling \
            useServiceAccountCredentials",
        numbers: "concurrentDeploymentSyncs concurrentEndpointSyncs \
            concurrentHorizontalPodAustoscalerSyncs concurrentJobSyncs concurrentNamespaceSyncs \
            concurrentRcSyncs concurrentReplicasetSyncs concurrentResourceQuotaSyncs \
            concurrentServiceSyncs concurrentServiceaccountTokenSyncs kubeAPIBurst logLevel \
            nodeCIDRMaskSize terminatedPodGCThreshold",
        durations: "ClusterSigningDuration attachDetachReconcileSyncPeriod \
            endpointSliceUpdatesBatchPeriod endpointUpdatesBatchPeriod \
            horizontalPodAutoscalerCpuInitializationPeriod \
            horizontalPodAutoscalerDownscaleStabilization \
            horizontalPodAutoscalerInitialReadinessDelay horizontalPodAutoscalerSyncPeriod \
            nodeMonitorGracePeriod nodeMonitorPeriod",
        quantities: "cpuLimit cpuRequest horizontalPodAutoscalerTolerance kubeAPIQPS \
            memoryLimit memoryRequest",
        lists: "authorizationAlwaysAllowPaths controllers tlsCipherSuites",
        maps: "featureGates",
        ignored: "experimentalClusterSigningDuration horizontalPodAutoscalerDownscaleDelay \
            horizontalPodAutoscalerUpscaleDelay horizontalPodAutoscalerUseRestClients \
            podEvictionTimeout",
        nested: Some(("leaderElection", leader_election())),
    }
    .schema()
}

pub fn scheduler(_: &mut SchemaGenerator) -> Schema {
    KeysByType {
        text: "authenticationKubeconfig authorizationKubeconfig bindAddress image logFormat \
            master tlsCertFile tlsMinVersion tlsPrivateKeyFile",
        flags: "enableContentionProfiling enableProfiling",
        numbers: "burst kubeAPIBurst logLevel",
        quantities: "cpuLimit cpuRequest kubeAPIQPS memoryLimit memoryRequest qps",
        lists: "authorizationAlwaysAllowPaths tlsCipherSuites",
        maps: "featureGates",
        ignored: "maxPersistentVolumes usePolicyConfigMap",
        nested: Some(("leaderElection", leader_election())),
        ..KeysByType::default()
    }
    .schema()
}

pub fn proxy(_: &mut SchemaGenerator) -> Schema {
    KeysByType {
        text: "bindAddress clusterCIDR image ipvsScheduler metricsBindAddress proxyMode",
        ignored: "hostnameOverride master",
        flags: "enabled",
        numbers: "conntrackMaxPerCore conntrackMin logLevel",
        durations: "ipvsMinSyncPeriod ipvsSyncPeriod",
        quantities: "cpuLimit cpuRequest memoryLimit memoryRequest",
        lists: "ipvsExcludeCidrs",
        maps: "featureGates",
        ..KeysByType::default()
    }
    .schema()
}

pub fn cloud_controller(_: &mut SchemaGenerator) -> Schema {
    KeysByType {
        text: "clusterName image",
        numbers: "concurrentNodeSyncs logLevel",
        durations: "nodeStatusUpdateFrequency",
        quantities: "cpuRequest",
        lists: "controllers",
        ignored: "allocateNodeCIDRs allowUntaggedCloud azureNodeManagerImage cidrAllocatorType \
            cloudProvider clusterCIDR configureCloudRoutes enableLeaderMigration master \
            useServiceAccountCredentials",
        nested: Some(("leaderElection", leader_election())),
        ..KeysByType::default()
    }
    .schema()
}

pub fn kubelet(_: &mut SchemaGenerator) -> Schema {
    KeysByType {
        text: "authorizationMode cgroupDriver cgroupRoot clientCaFile \
            cloudProvider clusterDNS clusterDomain containerLogMaxSize cpuManagerPolicy \
            enforceNodeAllocatable evictionHard evictionMinimumReclaim evictionSoft \
            evictionSoftGracePeriod hairpinMode kubeReservedCgroup \
            kubeletCgroups logFormat memorySwapBehavior podCIDR \
            resolvConf rootDir runtimeCgroups systemCgroups systemReservedCgroup tlsCertFile \
            tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy volumePluginDirectory",
        flags: "anonymousAuth authenticationTokenWebhook cpuCFSQuota enableDebuggingHandlers \
            experimentalAllocatableIgnoreEviction failSwapOn kernelMemcgNotification \
            protectKernelDefaults registerNode rotateCertificates seccompDefault \
            serializeImagePulls",
        numbers: "containerLogMaxFiles eventBurst eventQPS eventRecordQPS \
            evictionMaxPodGracePeriod imageGCHighThresholdPercent imageGCLowThresholdPercent \
            kubeAPIQPS logLevel maxParallelImagePulls maxPods nodeLeaseDurationSeconds \
            podPidsLimit readOnlyPort registryBurst registryPullQPS",
        durations: "authenticationTokenWebhookCacheTtl cpuCFSQuotaPeriod \
            crashLoopBackOffMaxContainerRestartPeriod evictionPressureTransitionPeriod \
            housekeepingInterval imageMaximumGCAge imageMinimumGCAge nodeStatusUpdateFrequency \
            runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods \
            streamingConnectionIdleTimeout volumeStatsAggPeriod",
        lists: "allowedUnsafeSysctls taints tlsCipherSuites",
        maps: "featureGates kubeReserved nodeLabels systemReserved",
        ignored: "allowPrivileged apiServers babysitDaemons configureCbr0 \
            dockerDisableSharedPID enableCadvisorJsonEndpoints enableCustomMetrics \
            experimentalAllowedUnsafeSysctls imagePullProgressDeadline networkPluginMTU \
            networkPluginName nonMasqueradeCIDR nvidiaGPUs podInfraContainerImage reconcileCIDR \
            registerSchedulable requireKubeconfig seccompProfileRoot \
            bootstrapKubeconfig hostnameOverride kubeconfigPath podManifestPath",
        ..KeysByType::default()
    }
    .schema()
}

fn leader_election() -> Schema {
    KeysByType {
        text: "leaderElectResourceLock leaderElectResourceName leaderElectResourceNamespace",
        flags: "leaderElect",
        durations: "leaderElectLeaseDuration leaderElectRenewDeadlineDuration \
            leaderElectRetryPeriod",
        ..KeysByType::default()
    }
    .schema()
}
