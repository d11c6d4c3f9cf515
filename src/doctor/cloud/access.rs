//! The login, the cluster's own credentials, and the state store.

use super::{Finding, named, with_hints};
use crate::doctor::report::{Check, fault, unknown, warning};
use crate::error::ErrorKind;
use crate::ops::overview::{Login, Overview, StoreTrial};

const SUPPLY: &str = "supply one:  kopstack create secret cloudcredential CLUSTER -f clouds.yaml";
const USE_S3: &str = "use S3, with S3_ENDPOINT, S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY";

fn is_swift(store: &StoreTrial) -> bool {
    store.url.starts_with("swift://")
}

fn is_local(store: &StoreTrial) -> bool {
    store.url.starts_with("file://")
}

/// The first that can be read and that servers can boot from.
pub fn choose_store(overview: &Overview) -> Option<&StoreTrial> {
    let usable = overview.stores.iter().filter(|it| it.clusters.is_ok() && !is_local(it));
    let lacks_temporary_urls = matches!(overview.announces_temporary_urls, Ok(false));
    usable.min_by_key(|store| is_swift(store) && lacks_temporary_urls)
}

pub fn free_name(store: &StoreTrial) -> String {
    let numbered = (2..).map(|number| format!("prod{number}.k8s.local"));
    let mut names = ["prod.k8s.local".to_owned()].into_iter().chain(numbered);
    names.find(|name| store.clusters.iter().all(|all| !all.contains(name))).unwrap_or_default()
}

pub fn findings(overview: &Overview, store: Option<&StoreTrial>) -> Vec<Finding> {
    let mut findings = vec![
        Finding::new("login", login(&overview.login)).listing(&overview.services),
        Finding::new("roles", roles(&overview.login)).listing(&overview.login.roles),
        Finding::new("credentials", credentials(overview)),
    ];
    findings.extend(stores(overview, store).into_iter().map(|it| Finding::new("store", it)));
    findings.extend(store.map(|it| Finding::new("temporary URLs", temporary_urls(overview, it))));
    findings
}

fn login(Login { auth_url, region, project, user, insecure, .. }: &Login) -> Check {
    let region = if region.is_empty() { String::new() } else { format!(", region {region}") };
    let who = format!("{user} in project {project}{region}, at {auth_url}");
    match insecure {
        true => Err(warning(
            format!("{who}; certificates go unchecked"),
            "anyone on the way can read the cluster's credentials; name the cloud's CA in `cacert`",
        )),
        false => Ok(who),
    }
}

fn roles(Login { roles, .. }: &Login) -> Check {
    let only_reads = |role: &String| ["reader", "observer"].iter().any(|it| role.ends_with(it));
    match roles.iter().all(only_reads) {
        true if roles.is_empty() => {
            Err(unknown("the token names none", "building takes the role `member` on most clouds"))
        }
        true => Err(warning(
            format!("{}: on most clouds these may only read", named(roles)),
            "ask for the role `member`",
        )),
        false => Ok(named(roles)),
    }
}

fn credentials(overview: &Overview) -> Check {
    if overview.login.restricted {
        return Err(warning(
            "this login is an application credential that may not make others",
            format!("control planes would get this very credential; log in otherwise, or {SUPPLY}"),
        ));
    }
    Err(match &overview.credentials {
        Ok(count) => unknown(
            format!(
                "the user may list application credentials and has {count}; \
                 only a write tells whether it may make one"
            ),
            format!("a build tries that before its first server; if it fails, {SUPPLY}"),
        ),
        Err(error) if error.kind() == ErrorKind::Transient => {
            unknown(error.cause(), format!("if the user may make none, {SUPPLY}"))
        }
        Err(error) => warning(
            format!("application credentials cannot be listed: {}", error.cause()),
            format!("a cluster needs one; if the user may not make it, {SUPPLY}"),
        ),
    })
}

/// Why each store before the chosen one was passed over, and then the chosen one.
fn stores(overview: &Overview, chosen: Option<&StoreTrial>) -> Vec<Check> {
    let passed = overview.stores.iter().take_while(|it| chosen.is_none_or(|own| own.url != it.url));
    let why = |store: &StoreTrial| match &store.clusters {
        Err(error) => format!("{}: {}", store.url, error.cause()),
        Ok(_) if is_local(store) => format!("servers cannot read {}", store.url),
        Ok(_) => format!("{} announces no temporary URLs", store.url),
    };
    let hinted = |store: &StoreTrial, cure: &str| {
        store.clusters.as_ref().map_or_else(|error| with_hints(cure, error), |_| cure.into())
    };
    let Some(StoreTrial { url, clusters }) = chosen else {
        let cure = format!("servers boot from the store; without Swift, {USE_S3}");
        return passed.map(|it| Err(fault(why(it), hinted(it, &cure)))).collect();
    };
    let cure = format!("the command takes {url} instead");
    let passed = passed.map(|it| Err(warning(why(it), hinted(it, &cure))));
    let held = match clusters.as_deref().unwrap_or_default() {
        [] => "no cluster yet".into(),
        names => named(names),
    };
    let found = format!("{url} can be read, and holds {held}; writing was not tried");
    passed.chain([Ok(found)]).collect()
}

fn temporary_urls(overview: &Overview, store: &StoreTrial) -> Check {
    if !is_swift(store) {
        return Ok("S3 always serves signed URLs".into());
    }
    let cure = format!("servers boot from them, so a build tries one first; if it fails, {USE_S3}");
    Err(match &overview.announces_temporary_urls {
        Ok(true) => unknown("Swift announces them; only a write tells whether they work", cure),
        Ok(false) => warning("Swift does not announce them", cure),
        Err(error) => unknown(format!("Swift does not say: {}", error.cause()), cure),
    })
}
