//! What a failed write tells: that the cloud said no, that it may be tried again, or nothing.

use super::Service;
use crate::http::{self, StatusError};

/// The cloud's no, in its own words.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{words}")]
pub struct Refusal {
    pub is_out_of_resources: bool,
    pub words: String,
}

impl Refusal {
    /// The words decide, since they are all that a slot keeps, and since Nova answers 403 both for a
    /// full quota and for a missing right.
    pub fn new(words: impl Into<String>) -> Self {
        let words = words.into();
        let text = words.to_lowercase();
        let lacks = ["quota", "maximum number of", "no valid host", "no more ip addresses"];
        Self { is_out_of_resources: lacks.iter().any(|it| text.contains(it)), words }
    }
}

/// A request that never left this server.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotSent(pub String);

/// Whether a write that ended so may have been done all the same.
pub fn leaves_doubt(error: &anyhow::Error) -> bool {
    !error.is::<NotSent>() && http::status_of(error).is_none_or(|status| status >= 500)
}

pub(super) fn explained(error: anyhow::Error, service: Service) -> anyhow::Error {
    let Some(StatusError { status, said }) = error.downcast_ref() else { return error };
    if matches!(status, 401 | 408 | 429 | 500..) {
        return error;
    }
    // Nova goes on to quote a value that it does not take, which may be the user data.
    let (status, said) = (*status, said.split(" Value: ").next().unwrap_or_default().to_owned());
    let name = if matches!(service, Service::Neutron) { "Neutron" } else { "Nova" };
    let refusal = Refusal::new(format!("{name} said: {said}"));
    anyhow::Error::new(StatusError { status, said }).context(refusal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(status: u16, said: &str) -> Option<(bool, String)> {
        let error = StatusError { status, said: said.into() }.into();
        let error = explained(error, Service::Nova(""));
        assert_eq!(http::status_of(&error), Some(status));
        error.downcast_ref::<Refusal>().map(|it| (it.is_out_of_resources, format!("{error:#}")))
    }

    #[test]
    fn a_lack_is_told_from_other_refusals_and_both_from_an_outage() {
        for (status, said, is_lack) in [
            (403, "Quota exceeded for cores: Requested 2", Some(true)),
            (409, "No more IP addresses available on network 1.", Some(true)),
            (403, "Policy doesn't allow os_compute_api:servers:create", Some(false)),
            (429, "Request quota used up", None),
            (503, "Quota service is down", None),
        ] {
            assert_eq!(refusal(status, said).map(|it| it.0), is_lack, "{said}");
        }
    }

    #[test]
    fn user_data_that_nova_quotes_is_left_out() {
        let said = "Invalid input for field/attribute user_data. Value: c2VjcmV0. It is too long";
        let (_, words) = refusal(400, said).unwrap();
        assert!(words.contains("user_data") && !words.contains("c2VjcmV0"), "{words}");
    }
}
