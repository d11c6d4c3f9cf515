//! The one error type that reaches the user: what failed, why, and what to do next.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `{}` prints the message with its details and hints, one per line.
#[derive(Debug, Clone)]
pub struct Error {
    message: String,
    details: Vec<String>,
    hints: Vec<String>,
    kind: ErrorKind,
    scheduling_group: Option<Box<str>>,
    parts: Box<[Error]>,
}

/// Why something failed, as far as a caller can act on it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ErrorKind {
    Other,
    /// It may pass by itself. A write may or may not have happened, so look before trying again.
    Transient,
    /// The credentials were refused, or lack a right.
    Denied,
    Quota,
    /// The cloud accepted a resource and then failed to build it. Another try may succeed.
    BuildFailed,
    /// A build failed because Nova found no host for the server.
    NoHost,
    /// The operator's state key is missing, is not a recipient's, or is only for previews.
    Sealed,
    /// A sealed object is not what a recipient wrote.
    Forged,
    /// The cluster's state has moved to another store.
    Moved,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        let (details, hints, scheduling_group, parts) = Default::default();
        let (message, kind) = (message.into(), ErrorKind::Other);
        Self { message, details, hints, kind, scheduling_group, parts }
    }

    /// For whatever needs a secret that the operator's state key does not open.
    pub fn preview_only() -> Self {
        Self::new("your state key is only for previews")
            .detail("it opens no private key, credential, secret or backup, and changes nothing")
            .hint("use the key of a recipient that was made without --preview-only")
            .with_kind(ErrorKind::Sealed)
    }

    /// Several problems found in one pass, reported together and each only once.
    pub fn all(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        let (mut parts, mut reports) = (Vec::new(), Vec::new());
        for error in errors {
            let report = error.to_string();
            if !reports.contains(&report) {
                reports.push(report);
                parts.push(error);
            }
        }
        if parts.is_empty() {
            return Ok(());
        }
        Err(Self { parts: parts.into(), ..Self::new(reports.join("\nerror: ")) })
    }

    /// The errors that [`Self::all`] joined into this one. Empty for any other error.
    pub fn parts(&self) -> &[Error] {
        &self.parts
    }

    /// Joined errors have the kind that all their parts share, if there is one.
    pub fn kind(&self) -> ErrorKind {
        let shared = |left, right| if left == right { left } else { ErrorKind::Other };
        match self.parts().iter().map(Self::kind).reduce(shared) {
            Some(shared) if self.kind == ErrorKind::Other => shared,
            _ => self.kind,
        }
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Adds a fact: the cause, or the state that things are left in.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    /// Adds a cure.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Puts what was being done on top; the former message becomes the first detail.
    pub fn context(mut self, message: impl Into<String>) -> Self {
        let cause = std::mem::replace(&mut self.message, message.into());
        self.details.insert(0, cause);
        self
    }

    pub fn transient(self) -> Self {
        self.with_kind(ErrorKind::Transient)
    }

    pub fn is_transient(&self) -> bool {
        self.kind() == ErrorKind::Transient
    }

    /// Marks a failed build. Resources of one `scheduling_group` compete for hosts, so their next
    /// tries should not run at once.
    pub fn broken(self, scheduling_group: Option<&str>) -> Self {
        let kind = if self.is_broken() { self.kind() } else { ErrorKind::BuildFailed };
        Self { kind, scheduling_group: scheduling_group.map(Into::into), ..self }
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.kind(), ErrorKind::BuildFailed | ErrorKind::NoHost)
    }

    pub fn scheduling_group(&self) -> Option<&str> {
        self.scheduling_group.as_deref()
    }

    /// The message and its details on one line, without the hints.
    pub fn cause(&self) -> String {
        let lines = [&self.message].into_iter().chain(&self.details);
        Vec::from_iter(lines.map(String::as_str)).join(": ")
    }

    pub fn hints(&self) -> &[String] {
        &self.hints
    }

    /// The message alone, without details and hints.
    pub fn headline(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        for detail in &self.details {
            write!(out, "\n  {detail}")?;
        }
        for hint in &self.hints {
            write!(out, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        causes.fold(Self::new(error.to_string()), |error, cause| error.detail(cause.to_string()))
    }
}

pub trait Context<T> {
    /// Says what was being done when this failed.
    fn context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|error| error.into().context(message()))
    }
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;
    use super::*;

    fn joined(kinds: &[ErrorKind]) -> Error {
        let error = |(number, kind): (usize, _)| Error::new(number.to_string()).with_kind(kind);
        Error::all(kinds.iter().copied().enumerate().map(error)).unwrap_err()
    }

    #[test]
    fn joined_errors_keep_their_kinds() {
        let mixed = joined(&[Quota, NoHost, Quota]).context("could not update");
        assert_eq!(Vec::from_iter(mixed.parts().iter().map(Error::kind)), [Quota, NoHost, Quota]);
        assert_eq!(mixed.kind(), Other);
        assert_eq!(joined(&[Denied, Denied]).kind(), Denied);
        assert_eq!(joined(&[Denied]).transient().kind(), Transient);
    }

    #[test]
    fn joined_errors_print_once_each() {
        let (first, second) = (Error::new("a").detail("why").hint("cure"), Error::new("b"));
        let all = Error::all([first.clone(), second, first]).unwrap_err().hint("again");
        assert_eq!(all.to_string(), "a\n  why\n  hint: cure\nerror: b\n  hint: again");
        assert!(Error::all([]).is_ok());
    }

    #[test]
    fn a_missing_host_is_a_failed_build_that_keeps_its_kind() {
        let error = Error::new("x").with_kind(NoHost).broken(Some("planes"));
        assert!(error.is_broken());
        assert_eq!((error.kind(), error.scheduling_group()), (NoHost, Some("planes")));
        assert_eq!(Error::new("x").broken(None).kind(), BuildFailed);
    }
}
