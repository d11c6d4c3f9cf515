//! Text from outside on its way to a terminal.

/// Names and messages that others wrote must neither break a line nor steer the terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
