//! A document in the user's editor. Its file outlives every failure, so no edit is lost.

use std::path::PathBuf;
use std::{env, fs};

use tokio::process::Command;

use crate::error::{Context, Error, Result};
use crate::interrupt::Shield;

const INSTRUCTIONS: &str = "\
Edit the document below. Comments are not stored, and an empty file cancels the edit.
If the result is not valid, this file opens again with the errors here.";

pub struct Draft {
    path: PathBuf,
    /// What the draft began as. While the file says no more than this, it is not worth keeping.
    original: String,
    header: String,
}

impl Draft {
    pub fn new(original: String) -> Result<Self> {
        let file = tempfile::Builder::new().prefix("kopstack-edit-").suffix(".yaml").tempfile();
        let (_, path) = file.context(|| "could not create a file to edit")?.keep()?;
        Ok(Self { path, original, header: String::new() })
    }

    /// Opens the editor until `check` accepts the file, whose answer is `None`
    /// to cancel the edit.
    pub async fn edit<T>(
        &mut self,
        check: impl Fn(&str) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut body = self.original.clone();
        let mut refused = None;
        self.header = comment(INSTRUCTIONS);
        loop {
            self.write(&body)?;
            self.run_editor().await?;
            let text = self.read()?;
            let error = match check(&text) {
                Ok(accepted) => return Ok(accepted),
                Err(error) => error,
            };
            body = self.body_of(&text).to_owned();
            if refused.replace(body.clone()).is_some_and(|former| former == body) {
                return Err(error);
            }
            // The errors push the document down, so they are found again with them on top.
            self.header = header_with(&error);
            if let Err(moved) = check(&format!("{}{body}", self.header)) {
                self.header = header_with(&moved);
            }
        }
    }

    /// Removes the file, unless `outcome` is a failure and the file holds the user's work.
    pub fn close<T>(self, outcome: Result<T>) -> Result<T> {
        let untouched = || self.read().is_ok_and(|text| self.body_of(&text) == self.original);
        if outcome.is_ok() || !self.path.exists() || untouched() {
            let _ = fs::remove_file(&self.path);
            return outcome;
        }
        outcome
            .map_err(|error| error.detail(format!("your edit is kept in {}", self.path.display())))
    }

    fn read(&self) -> Result<String> {
        let read = || crate::text::decode(&fs::read(&self.path)?);
        read().context(|| "could not read the edited file")
    }

    /// Replaces the file in one step: a full disk must not cost the former content.
    fn write(&self, body: &str) -> Result<()> {
        crate::file::replace_private(&self.path, format!("{}{body}", self.header))
            .context(|| "could not write the file to edit")
    }

    /// `text` without what is left of our header. The user's own comments stay.
    fn body_of<'a>(&self, text: &'a str) -> &'a str {
        let is_ours = |line: &&str| self.header.lines().any(|ours| ours == line.trim_end());
        &text[text.split_inclusive('\n').take_while(is_ours).map(str::len).sum()..]
    }

    async fn run_editor(&self) -> Result<()> {
        let set = |name| env::var(name).ok().filter(|value: &String| !value.trim().is_empty());
        let editor = ["KUBE_EDITOR", "VISUAL", "EDITOR"].into_iter().find_map(set);
        let editor = editor.as_deref().unwrap_or("vi");
        let unusable = |cause: Error| {
            cause
                .context(format!("could not start the editor `{editor}`"))
                .hint("name another in KUBE_EDITOR, VISUAL or EDITOR")
        };
        let words = shell_words::split(editor).map_err(|error| unusable(error.into()))?;
        let mut words = words.into_iter();
        let mut command = Command::new(words.next().unwrap_or_default());
        // The terminal sends the editor's Ctrl-C to us too.
        let _shield = Shield::raise()?;
        let status = command.args(words).arg(&self.path).status().await;
        match status.map_err(|error| unusable(error.into()))? {
            status if status.success() => Ok(()),
            status => Err(Error::new(format!("the editor `{editor}` failed ({status})"))),
        }
    }
}

fn header_with(error: &Error) -> String {
    comment(&format!("{INSTRUCTIONS}\n\nerror: {error}\n\nSave the file unchanged to give up."))
}

fn comment(text: &str) -> String {
    // YAML ends a line, and so a comment, at more characters than the newline.
    let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}');
    let line = |line: &str| format!("# {}", line.replace(breaks, " ")).trim_end().to_owned() + "\n";
    text.lines().map(line).collect()
}
