//! Listings that leave something out.

use serde_json::Value;

use super::life::NAME;
use super::proxy::{Reply, Request};

/// The reply with what `keep` leaves of its items. `None` unless it lists any.
pub fn edited(
    request: &Request,
    reply: &Reply,
    keep: impl FnOnce(&mut Vec<Value>),
) -> Option<Reply> {
    let body = str::from_utf8(&reply.body)
        .ok()
        .filter(|_| request.method == "GET" && reply.status == 200)?;
    let mut edited = reply.clone();
    // S3's has one item on each line.
    if let [first, rows @ .., last] = &Vec::from_iter(body.lines())[..]
        && first.starts_with("<ListBucketResult")
    {
        let mut items = Some(Vec::from_iter(rows.iter().map(|&row| Value::from(row))))
            .filter(|it| !it.is_empty())?;
        keep(&mut items);
        let rows: String = items.iter().filter_map(Value::as_str).collect();
        edited.body = format!("{first}{rows}{last}").into();
        return Some(edited);
    }
    // Designate's answer for one item has no wrapper.
    let mut document =
        serde_json::from_str::<Value>(body).ok().filter(|it| it.get("id").is_none())?;
    let items = match &mut document {
        Value::Object(fields) => {
            let mut lists =
                fields.iter_mut().filter(|(key, _)| !key.ends_with("links") && *key != "tags");
            lists.find_map(|(_, value)| value.as_array_mut())
        }
        other => other.as_array_mut(),
    };
    keep(items.filter(|items| !items.is_empty())?);
    edited.body = document.to_string().into();
    Some(edited)
}

/// Takes one out: one of the cluster's, if there is any.
pub fn shorten(items: &mut Vec<Value>) {
    let names = [NAME.to_owned(), NAME.replace('.', "-")];
    let is_ours = |item: &Value| {
        let text = item.to_string();
        names.iter().any(|name| text.contains(name)) && !text.contains("0123456789ab")
    };
    items.remove(items.iter().position(is_ours).unwrap_or(0));
}
