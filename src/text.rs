//! Fitting text into one line of a terminal.

/// Names and messages that others wrote must neither break a line nor steer the terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// For an error with its details and hints, where there is room for only one line.
pub fn joined_lines(text: &impl ToString) -> String {
    Vec::from_iter(text.to_string().lines().map(str::trim)).join(": ")
}

/// The first `most` items, and a count of the rest.
pub fn abridged(mut items: Vec<String>, most: usize) -> Vec<String> {
    if items.len() > most {
        let rest = items.split_off(most).len();
        items.push(format!("and {rest} more"));
    }
    items
}
