//! Asks on the terminal for a password or a passcode, without showing it.

use std::io::Write;

use console::Term;
use futures::FutureExt;
use futures::future::BoxFuture;
use secrecy::SecretString;

use crate::error::Result;
use crate::interrupt::shielded;

/// The read has a thread of its own, so that a run keeps its lock and hears Ctrl-C meanwhile.
pub fn secret(question: String) -> BoxFuture<'static, Result<SecretString>> {
    async move {
        let _hidden = HiddenInput::start();
        write!(Term::stderr(), "{question}: ")?;
        let (sender, typed) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            let mut line = String::new();
            sender.send(std::io::stdin().read_line(&mut line).map(|_| line))
        });
        Ok(shielded(typed).await???.trim_end_matches(['\r', '\n']).into())
    }
    .boxed()
}

/// Keeps the terminal from echoing until it is dropped, which the libraries' reads do not do when
/// they are abandoned.
struct HiddenInput(Option<libc::termios>);

#[expect(unsafe_code, reason = "only C functions set a terminal's modes")]
impl HiddenInput {
    fn start() -> Self {
        // SAFETY: all zeros are a valid `termios`, and the call writes only to that.
        let before = unsafe {
            let mut modes: libc::termios = std::mem::zeroed();
            (libc::tcgetattr(libc::STDIN_FILENO, &raw mut modes) == 0).then_some(modes)
        };
        if let Some(mut modes) = before {
            modes.c_lflag &= !libc::ECHO;
            Self::set(&modes);
        }
        Self(before)
    }

    fn set(modes: &libc::termios) {
        // SAFETY: the call only reads `modes`.
        unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, modes) };
    }
}

impl Drop for HiddenInput {
    fn drop(&mut self) {
        self.0.iter().for_each(Self::set);
        super::output::note("");
    }
}
