//! A failed request, in the service's own words and with its request id.

use serde_json::Value;

use super::{Reply, Service};
use crate::error::{Error, ErrorKind};
use crate::text::redact_urls;

/// Long enough for any service's own message, short enough for a proxy's page.
const MAX_WORDS_LENGTH: usize = 600;

/// Not a `std::error::Error`, so that its conversion into [`Error`] keeps its hints and kind.
#[derive(Debug, Clone, derive_more::Display)]
#[display("{error}")]
pub struct ApiError {
    status: Option<u16>,
    type_name: Option<String>,
    error: Box<Error>,
}

impl ApiError {
    /// `None` when no reply came, or it made no sense.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The error's type as Neutron, Designate or S3 name it, such as `OverQuota`.
    pub fn type_name(&self) -> Option<&str> {
        self.type_name.as_deref()
    }

    pub(super) fn refusal(reply: &Reply) -> Self {
        let (status, service) = (reply.status(), reply.service);
        let (type_name, words) = explanation(reply.body());
        let words = match (words.is_empty(), reply.header("location")) {
            (_, Some(target)) if (300..400).contains(&status) => {
                format!("moved to {}", redact_urls(target))
            }
            (true, _) => reply.status.canonical_reason().unwrap_or("no reason given").to_owned(),
            (false, _) => words,
        };
        let error = Error::new(format!("{service} said: {words}")).detail(reply.summary());
        let kind = classify(service, status, type_name.as_deref().unwrap_or_default(), &words);
        let error = match status {
            _ if kind == ErrorKind::Quota => {
                error.hint("free some of the project's quota, or ask for more")
            }
            300..=403 if service == Service::S3 => error.hint(
                "check S3_ENDPOINT, S3_REGION, S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY, \
                 and that the key may use this bucket",
            ),
            // Only the login knows which setting led there.
            _ if service == Service::IdentityProvider => error,
            300..400 => {
                let key = match service {
                    Service::Identity => "auth_url".into(),
                    _ => service.key("endpoint_override"),
                };
                let place = reply.source.place(&key);
                error.hint(format!("credentials are never sent on to another address: set {place}"))
            }
            403 => error.hint("check your roles in the project, and any access rules"),
            _ => error,
        };
        let is_store = matches!(service, Service::ObjectStore | Service::S3);
        let may_be_taken = is_store && matches!(status, 403 | 409) && kind != ErrorKind::Quota;
        let error = if may_be_taken { error.hint(name_may_be_taken(service)) } else { error };
        Self { status: Some(status), type_name, error: Box::new(error.with_kind(kind)) }
    }

    /// Makes it transient if it is a refusal with one of these statuses.
    pub fn transient_on(self, statuses: &[u16]) -> Self {
        let may_pass = self.status.is_some_and(|it| statuses.contains(&it));
        if may_pass { self.map(Error::transient) } else { self }
    }

    pub(super) fn map(mut self, change: impl FnOnce(Error) -> Error) -> Self {
        *self.error = change(*self.error);
        self
    }
}

/// In S3, and by default in Ceph RGW, all projects draw these names from one pool.
fn name_may_be_taken(service: Service) -> String {
    let (what, scheme) =
        if service == Service::S3 { ("bucket", "s3") } else { ("container", "swift") };
    format!(
        "if the store is new, another project may have a {what} of that name: \
         choose a unique one, such as {scheme}://kops-PROJECT_ID"
    )
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        *error.error
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self { status: None, type_name: None, error: Box::new(error) }
    }
}

pub trait OrMissing<T>: Sized {
    /// Turns a refusal with one of these statuses into `None`.
    fn or_none_on(self, statuses: &[u16]) -> Result<Option<T>, ApiError>;

    fn or_missing(self) -> Result<Option<T>, ApiError> {
        self.or_none_on(&[404])
    }
}

impl<T> OrMissing<T> for Result<T, ApiError> {
    fn or_none_on(self, statuses: &[u16]) -> Result<Option<T>, ApiError> {
        match self {
            Err(error) if error.status.is_some_and(|it| statuses.contains(&it)) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// Nova and Octavia answer 403 both for a full quota and for a missing right, so the words decide.
/// What is transient is decided where requests are retried.
fn classify(service: Service, status: u16, type_name: &str, words: &str) -> ErrorKind {
    let text = format!("{type_name} {words}").to_lowercase();
    let says = |phrase| text.contains(phrase);
    let names_quota = says("quota") && (says("exceed") || says("has been met"))
        || type_name == "OverQuota"
        || service == Service::Compute && says("maximum number of");
    match status {
        403 | 409 | 413 if names_quota => ErrorKind::Quota,
        // From an object store it may only mean that the object is too large.
        413 if !matches!(service, Service::ObjectStore | Service::S3) => ErrorKind::Quota,
        401 | 403 => ErrorKind::Denied,
        _ => ErrorKind::Other,
    }
}

/// The type and the message of an error body. Octavia and Designate put them at the top, the
/// others under one key of their choice; Swift, Glance and proxies send HTML or plain text.
fn explanation(body: &[u8]) -> (Option<String>, String) {
    let text = String::from_utf8_lossy(body);
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    // The rest of S3's document repeats the signed request.
    if let Some(code) = element("Code") {
        return (Some(code.into()), one_line(element("Message").unwrap_or(code)));
    }
    let Ok(json) = serde_json::from_str::<Value>(&text) else {
        return (None, one_line(&without_markup(&text)));
    };
    // This is OAuth's form.
    if let Some(code) = json["error"].as_str() {
        let words = json["error_description"].as_str().or(json["message"].as_str());
        let words = words.map_or_else(|| code.into(), |words| format!("{words} ({code})"));
        return (Some(code.into()), one_line(&words));
    }
    let nested = json.as_object().into_iter().flat_map(|fields| fields.values());
    let fault = std::iter::once(&json).chain(nested).find_map(|fault| {
        Some((fault, fault["message"].as_str().or(fault["faultstring"].as_str())?))
    });
    let (fault, words) = fault.unwrap_or((&json, &text));
    (fault["type"].as_str().map(str::to_owned), one_line(&words.replace("<br />", " ")))
}

fn without_markup(text: &str) -> String {
    if !text.trim_start().starts_with('<') {
        return text.to_owned();
    }
    let body = text.find("<body").map_or(text, |start| &text[start..]);
    let between_tags = body.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    between_tags.collect::<Vec<_>>().join(" ")
}

/// Also drops control characters, which a terminal would obey.
fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if line.len() > MAX_WORDS_LENGTH {
        line.truncate(line.floor_char_boundary(MAX_WORDS_LENGTH));
        line.push_str("...");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_services_error_body_is_understood() {
        for (body, type_name, words) in [
            (r#"{"NeutronError":{"type":"InUse","message":"Busy."}}"#, Some("InUse"), "Busy."),
            (r#"{"badRequest":{"code":400,"message":"No\nflavor"}}"#, None, "No flavor"),
            (r#"{"faultcode":"Client","faultstring":"Immutable"}"#, None, "Immutable"),
            (r#"{"type":"over_quota","message":"Full"}"#, Some("over_quota"), "Full"),
            (r#"{"type":"duplicate"}"#, Some("duplicate"), r#"{"type":"duplicate"}"#),
            ("<html><title>x</title><body><h1>502</h1>Bad\u{1b}</body></html>", None, "502 Bad"),
            ("<Error><Code>No</Code><Message>Bad</Message><Sig>1</Sig>", Some("No"), "Bad"),
            ("size < 1", None, "size < 1"),
            ("", None, ""),
        ] {
            assert_eq!(explanation(body.as_bytes()), (type_name.map(Into::into), words.into()));
        }
    }

    #[test]
    fn a_full_quota_is_told_from_a_missing_right() {
        use ErrorKind::{Denied, Other, Quota};
        use Service::*;
        for (service, status, type_name, words, kind) in [
            (Compute, 403, "", "Quota exceeded for cores: Requested 2, but already used 8", Quota),
            (Compute, 403, "", "Quota exceeded, too many server groups.", Quota),
            (Compute, 403, "", "Maximum number of ports exceeded", Quota),
            (Compute, 403, "", "Policy doesn't allow os_compute_api:os-quota-sets:show", Denied),
            (Compute, 401, "", "The request you have made requires authentication.", Denied),
            (Network, 409, "OverQuota", "Kontingent überschritten", Quota),
            (Network, 409, "SubnetPoolQuotaExceeded", "", Quota),
            (Network, 409, "PortInUse", "Unable to complete operation on port", Other),
            (Network, 403, "PolicyNotAuthorized", "rule:get_quota is disallowed by policy", Denied),
            (BlockStorage, 413, "", "Maximum number of snapshots allowed (10) exceeded", Quota),
            (LoadBalancer, 403, "", "Quota has been met for resources: Load Balancer", Quota),
            (LoadBalancer, 403, "", "Policy does not allow this request to be performed.", Denied),
            (Dns, 413, "over_quota", "", Quota),
            (ObjectStore, 413, "", "Upload exceeds quota.", Quota),
            (ObjectStore, 413, "", "Your request is too large.", Other),
            (S3, 403, "QuotaExceeded", "Forbidden", Quota),
            (S3, 403, "AccessDenied", "Access Denied", Denied),
        ] {
            assert_eq!(classify(service, status, type_name, words), kind, "{type_name} {words}");
        }
    }

    #[test]
    fn fuzz_error_bodies() {
        let samples = [
            r#"{"NeutronError":{"type":"InUse","message":"Busy."}}"#,
            "<html><body><h1>502</h1>é</body>",
        ];
        crate::fuzz::parser(1000, &samples, |body| {
            assert!(!explanation(body.as_bytes()).1.contains(char::is_control));
        });
    }

    #[test]
    fn a_long_page_is_cut_between_characters() {
        let line = one_line(&format!("x{}", "é".repeat(MAX_WORDS_LENGTH)));
        assert!(line.ends_with("é...") && line.len() <= MAX_WORDS_LENGTH + 3);
    }
}
