//! The arguments of one call, each as the type that the function wants.

use crate::error::{Error, Result};
use crate::template::Outside;
use crate::template::value::{Map, Value, check_bytes};

/// The count of `values` has been checked against the function's table.
pub struct Call<'a> {
    pub name: &'a str,
    pub values: &'a [Value],
    pub outside: &'a Outside,
}

impl Call<'_> {
    /// Sprig has many functions twice. Only the one named `must...` reports bad input.
    pub fn is_strict(&self) -> bool {
        self.name.starts_with("must")
    }

    pub fn wrong(&self, index: usize, wanted: &str) -> Error {
        let value = &self.values[index];
        let error = Error::new(format!("argument {} is {}, not {wanted}", index + 1, value.kind()));
        match (value, wanted) {
            (Value::Nil, _) => error.hint("give the value, or a fallback with `default`"),
            (_, "a string") => error.hint("quote the value, or convert it with `toString`"),
            (_, "a whole number") => error.hint("convert it with `int`"),
            _ => error,
        }
    }

    pub fn text(&self, index: usize) -> Result<&str> {
        match &self.values[index] {
            Value::Text(text) => Ok(text),
            _ => Err(self.wrong(index, "a string")),
        }
    }

    /// Go refuses the numbers of a values file here, since they are floats. Whole ones will do.
    pub fn int(&self, index: usize) -> Result<i64> {
        match self.values[index] {
            Value::Int(number) => Ok(number),
            Value::Float(number) if number.fract() == 0.0 => Ok(number as i64),
            _ => Err(self.wrong(index, "a whole number")),
        }
    }

    pub fn count(&self, index: usize) -> Result<usize> {
        usize::try_from(self.int(index)?)
            .map_err(|_| Error::new(format!("argument {} is negative", index + 1)))
    }

    pub fn list(&self, index: usize) -> Result<&[Value]> {
        match &self.values[index] {
            Value::List(items) => Ok(items),
            _ => Err(self.wrong(index, "a list")),
        }
    }

    /// Null counts as an empty map.
    pub fn map(&self, index: usize) -> Result<Map> {
        match &self.values[index] {
            Value::Map(map) => Ok(map.clone()),
            Value::Nil => Ok(Map::default()),
            _ => Err(self.wrong(index, "a map")),
        }
    }

    /// The arguments from `first` on, each read by one of the methods above.
    pub fn rest<'a, T>(
        &'a self,
        first: usize,
        read: fn(&'a Self, usize) -> Result<T>,
    ) -> Result<Vec<T>> {
        (first..self.values.len()).map(|index| read(self, index)).collect()
    }

    /// A number below `bound`. With 128 random bits, the remainder has no bias to speak of.
    pub fn random_below(&self, bound: usize) -> Result<usize> {
        let number = u128::from_le_bytes((self.outside.random)()?);
        let below = number.checked_rem(bound as u128);
        below.map(|it| it as usize).ok_or_else(|| Error::new("the range is empty"))
    }
}

/// Stops as soon as the text gets too long.
pub fn joined(parts: impl IntoIterator<Item = Result<String>>, separator: &str) -> Result<String> {
    let mut text = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        text += if index == 0 { "" } else { separator };
        text += &part?;
        check_bytes(text.len())?;
    }
    Ok(text)
}

/// Go counts bytes, and so may cut a character in two.
pub fn cut(text: &str, start: usize, end: usize) -> Result<String> {
    let bytes = text.as_bytes().get(start..end).ok_or_else(out_of_range)?;
    Ok(String::from_utf8_lossy(bytes).into())
}

pub fn out_of_range() -> Error {
    Error::new("the index is out of range").hint("indexes start at 0; `len` gives the length")
}
