//! A kubeconfig's login at the cluster's OpenID provider, through kubelogin.

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::kubernetes::kubeconfig::EXEC_API_VERSION;
use crate::spec::{Issuer, Resolved};

#[derive(Clone, Copy)]
pub struct Oidc<'a> {
    /// Needed where the cluster has several.
    pub issuer: Option<&'a str>,
    pub scopes: &'a [String],
}

impl Oidc<'_> {
    /// The `exec` field of a kubeconfig's user.
    pub(super) fn exec_config(self, spec: &Resolved) -> Result<Value> {
        let Issuer { url, client_id, ca, username_claim } = self.choose(spec)?;
        // A provider may refuse a scope that it does not know, so only standard ones are assumed.
        let needed = match username_claim.as_deref() {
            Some("email") => Some("email"),
            Some("name" | "nickname" | "preferred_username") => Some("profile"),
            _ => None,
        };
        let needed = needed.filter(|needed| self.scopes.iter().all(|it| it != needed));
        let scopes = needed.into_iter().chain(self.scopes.iter().map(String::as_str));
        let mut args = vec![
            "oidc-login".into(),
            "get-token".into(),
            format!("--oidc-issuer-url={url}"),
            format!("--oidc-client-id={client_id}"),
        ];
        args.extend(scopes.map(|scope| format!("--oidc-extra-scope={scope}")));
        args.extend(ca.map(|ca| format!("--certificate-authority-data={ca}")));
        Ok(json!({
            "apiVersion": EXEC_API_VERSION,
            "command": "kubectl",
            "args": args,
            "interactiveMode": "IfAvailable",
        }))
    }

    fn choose(self, spec: &Resolved) -> Result<Issuer> {
        let (name, mut all) = (&spec.cluster.name, spec.issuers()?);
        if all.is_empty() {
            return Err(Error::new(format!("cluster {name} has no OIDC issuer")).hint(
                "set oidcIssuerURL and oidcClientID in spec.kubeAPIServer, and reconcile the cluster",
            ));
        }
        let known = Vec::from_iter(all.iter().map(|it| it.url.as_str())).join(", ");
        all.retain(|it| self.issuer.is_none_or(|url| url == it.url));
        let [issuer] = all.try_into().map_err(|_| {
            let fault =
                self.issuer.map_or("several issuers".into(), |url| format!("no issuer {url}"));
            Error::new(format!("cluster {name} has {fault}"))
                .hint(format!("name one with --oidc=URL: {known}"))
        })?;
        Ok(issuer)
    }
}
