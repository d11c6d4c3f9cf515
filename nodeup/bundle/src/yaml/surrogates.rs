//! JSON escapes an emoji as two halves, `\ud83e\udd80`, which the YAML parser refuses.
//!
//! That is an escape only between double quotes, and only the parser knows where those are. So
//! the backslashes are masked for it, and each scalar is mended once its style is known.

use std::borrow::Cow;

/// YAML does not allow this character, and it is as wide as a backslash, so columns stay right.
const MASK: char = '\u{ffff}';

pub(super) fn mask(text: &str) -> Cow<'_, str> {
    replace_pairs(text, '\\', |pair, _| pair.replace('\\', &MASK.to_string()))
}

pub(super) fn unmask(scalar: &str, is_double_quoted: bool) -> String {
    let mended = |pair: &str, meaning: char| match is_double_quoted {
        true => meaning.into(),
        false => pair.replace(MASK, "\\"),
    };
    replace_pairs(scalar, MASK, mended).into_owned()
}

fn replace_pairs(text: &str, escape: char, with: impl Fn(&str, char) -> String) -> Cow<'_, str> {
    let width = escape.len_utf8() + "ud83e".len();
    let half = |at: usize| {
        let digits = text.get(at..at + width)?.strip_prefix(escape)?.strip_prefix('u')?;
        u16::from_str_radix(digits, 16).ok()
    };
    let pair = |at: usize| {
        let meaning = char::decode_utf16([half(at)?, half(at + width)?]).next()?.ok()?;
        (meaning.len_utf16() == 2).then_some((at, meaning))
    };
    let (mut result, mut done) = (String::new(), 0);
    for (at, meaning) in text.match_indices(escape).filter_map(|(at, _)| pair(at)) {
        result += &text[done..at];
        done = at + 2 * width;
        result += &with(&text[at..done], meaning);
    }
    if done == 0 { text.into() } else { (result + &text[done..]).into() }
}
