//! A signed form for Swift's `formpost` middleware, with which control planes write their backups.
//! A credential that may PUT could also copy any object of the project, by a header that access
//! rules do not see. A form takes no such header.

use std::io;

use serde::{Deserialize, Serialize};

/// The end of the year 9999. Backups must go on even if nobody runs kopstack.
const EXPIRES: &str = "253402300799";
/// The largest object that Swift takes by default.
const MAX_FILE_SIZE: &str = "5368709122";
/// In the order in which they are signed.
const TERMS: [(&str, &str); 4] = [
    ("redirect", ""),
    ("max_file_size", MAX_FILE_SIZE),
    ("max_file_count", "1"),
    ("expires", EXPIRES),
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct UploadForm {
    /// `container/folder/`, percent-encoded. The form writes only below it.
    pub folder: String,
    pub signature: String,
}

/// What goes around a file to make it the body of a POST.
pub struct Multipart {
    pub content_type: String,
    pub head: String,
    pub tail: String,
}

impl UploadForm {
    pub fn text_to_sign(path: &str) -> String {
        TERMS.iter().fold(path.into(), |text, (_, value)| format!("{text}\n{value}"))
    }

    /// `name` is the object's, below the folder. It is one of ours, which need no quoting.
    pub fn multipart(&self, name: &str) -> io::Result<Multipart> {
        let boundary = hex::encode(crate::cipher::random::<16>()?);
        let part =
            |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        let signature = [("signature", self.signature.as_str())];
        let fields = TERMS.iter().chain(&signature);
        let fields = fields.map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", part(name)));
        let file = format!("{}; filename=\"{name}\"\r\n\r\n", part("file"));
        Ok(Multipart {
            content_type: format!("multipart/form-data; boundary={boundary}"),
            head: fields.chain([file]).collect(),
            tail: format!("\r\n--{boundary}--\r\n"),
        })
    }
}
