//! Declares the shapes of what services send.

/// Makes each struct readable from a reply. Services leave a field out or write `null` where they
/// mean "empty": a field that ends in `= empty` takes both.
macro_rules! shapes {
    ($($(#[$about:meta])* $visibility:vis struct $name:ident {
        $($(#[$note:meta])* $access:vis $field:ident: $type:ty $(= $empty:ident)?,)*
    })*) => {$(
        #[derive(Clone, Debug, serde::Deserialize)]
        $(#[$about])*
        $visibility struct $name {$(
            $(#[$note])*
            $(
                #[doc = concat!("It may be ", stringify!($empty), ".")]
                #[serde(default, deserialize_with = "super::shapes::or_empty")]
            )?
            $access $field: $type,
        )*}
    )*};
}
pub(super) use shapes;

pub(super) fn or_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Default + serde::Deserialize<'de>,
{
    Ok(<Option<T> as serde::Deserialize>::deserialize(deserializer)?.unwrap_or_default())
}

/// Another resource, of which only the id matters.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Link {
    pub id: String,
}
