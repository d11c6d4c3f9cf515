//! Hides the login in any URL of a text, so that neither program prints a password.

pub const REDACTED: &str = "REDACTED";

/// Takes the login out of each URL, and out of a proxy's `user:password@host`.
pub fn without_logins(text: &str) -> String {
    // A quote ends a word, so that JSON and YAML stay whole.
    text.split_inclusive(|c: char| c.is_whitespace() || c == '"').map(without_login).collect()
}

fn without_login(word: &str) -> String {
    let Some((front, host)) = word.rsplit_once('@') else { return word.into() };
    let start = match front.split_once("://") {
        // An image's digest.
        _ if host.starts_with("sha256:") => None,
        // An at sign in a path is no login, but a password may hold a slash by mistake.
        Some((_, login)) if login.contains('/') && !is_mistyped_login(login) => None,
        Some((scheme, _)) => Some(scheme.len() + 3),
        None => front.contains(':').then(|| front.find(char::is_alphanumeric).unwrap_or(0)),
    };
    start.map_or_else(|| word.into(), |start| format!("{}{REDACTED}@{host}", &front[..start]))
}

/// Whether what comes before the first slash has a colon that no port follows.
fn is_mistyped_login(text: &str) -> bool {
    let authority = text.split('/').next().unwrap_or(text);
    authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err())
        && !authority.ends_with(']')
}

#[cfg(test)]
mod tests {
    use super::without_logins;

    #[test]
    fn logins_go_and_the_text_around_them_stays() {
        for (text, left) in [
            ("GET https://me:p@ss@h/x failed\n", "GET https://REDACTED@h/x failed\n"),
            ("https://token@h", "https://REDACTED@h"),
            ("http://me:p/w@h:3128", "http://REDACTED@h:3128"),
            ("+  host: 'me:pw@proxy'", "+  host: 'REDACTED@proxy'"),
            (r#"{"a":"me:pw@h","b":"x@y"}"#, r#"{"a":"REDACTED@h","b":"x@y"}"#),
            ("HTTP_PROXY=http://mé:pw@h", "HTTP_PROXY=http://REDACTED@h"),
        ] {
            assert_eq!(without_logins(text), left);
        }
        for text in
            ["me@host", "quay.io/a:v1@sha256:ab", "https://h:8443/a@v1", "http://[::1]/@", ""]
        {
            assert_eq!(without_logins(text), text);
        }
    }
}
