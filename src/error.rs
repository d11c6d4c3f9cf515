//! The one error type that reaches the user: what failed, why, and what to do next.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `{}` prints the message with its details and hints, one per line.
#[derive(Debug, Clone)]
pub struct Error {
    message: String,
    details: Vec<String>,
    hints: Vec<String>,
    outlook: Outlook,
}

/// Whether trying again can help.
#[derive(Debug, Clone, PartialEq)]
enum Outlook {
    Lasting,
    Transient,
    Broken { contest: Option<String> },
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        let (details, hints) = Default::default();
        Self { message: message.into(), details, hints, outlook: Outlook::Lasting }
    }

    /// Several problems found in one pass, reported together.
    pub fn all(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        let mut reports: Vec<String> = Vec::new();
        for report in errors.into_iter().map(|error| error.to_string()) {
            if !reports.contains(&report) {
                reports.push(report);
            }
        }
        if reports.is_empty() { Ok(()) } else { Err(Self::new(reports.join("\nerror: "))) }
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

    /// Marks a failure that may pass, and after which a write may or may not have happened.
    /// The caller must look at the result before it tries again.
    pub fn transient(mut self) -> Self {
        self.outlook = Outlook::Transient;
        self
    }

    pub fn is_transient(&self) -> bool {
        self.outlook == Outlook::Transient
    }

    /// Marks a resource that the cloud accepted and then failed to build; another may turn out well.
    /// Those that name the same `contest` can spoil each other when they are built at once.
    pub fn broken(mut self, contest: Option<&str>) -> Self {
        self.outlook = Outlook::Broken { contest: contest.map(String::from) };
        self
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.outlook, Outlook::Broken { .. })
    }

    pub fn contest(&self) -> Option<&str> {
        match &self.outlook {
            Outlook::Broken { contest } => contest.as_deref(),
            _ => None,
        }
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
