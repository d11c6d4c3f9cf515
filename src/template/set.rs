//! Helm's syntax for `--set`, which kops took over: `a.b=1,list={x,y},list[2].c=z`.

use std::str::Chars;

use serde_json::{Map, Value as Json, json};

use crate::error::{Error, Result};

const MAX_INDEX: usize = 65_536;
const MAX_STEPS: usize = 32;

enum Step {
    Key(String),
    Index(usize),
}

/// Errors count the assignments and quote none: what follows a stray comma is part of a value.
pub fn apply(line: &str, is_typed: bool, values: &mut Map<String, Json>) -> Result<()> {
    let mut reader = Reader { rest: line.chars(), is_typed };
    let mut root = Json::Object(std::mem::take(values));
    let mut count = 0;
    while !reader.rest.as_str().is_empty() {
        count += 1;
        reader.assign(&mut root).map_err(|problem| {
            Error::new(format!("assignment {count} {problem}"))
                .hint("write a.b=1,list={x,y},list[0]=z, and `\\,` for a comma within a value")
        })?;
    }
    *values = serde_json::from_value(root)?;
    Ok(())
}

struct Reader<'a> {
    rest: Chars<'a>,
    is_typed: bool,
}

impl Reader<'_> {
    fn assign(&mut self, mut place: &mut Json) -> Result<(), &'static str> {
        let mut is_item = false;
        for step in self.path()? {
            let was_item = std::mem::replace(&mut is_item, matches!(step, Step::Index(_)));
            if place.is_null() || (was_item && !is_item && !place.is_object()) {
                *place = if is_item { json!([]) } else { json!({}) };
            }
            place = match (step, place) {
                (Step::Key(key), Json::Object(map)) => map.entry(key).or_insert(Json::Null),
                (Step::Index(index), Json::Array(items)) => {
                    items.resize(items.len().max(index + 1), Json::Null);
                    &mut items[index]
                }
                (Step::Key(_), _) => return Err("sets a key of something that is not a map"),
                (Step::Index(_), _) => return Err("sets an item of something that is not a list"),
            };
        }
        *place = self.value()?;
        Ok(())
    }

    fn path(&mut self) -> Result<Vec<Step>, &'static str> {
        let mut steps = Vec::new();
        let mut mark = Some('.');
        while steps.len() <= MAX_STEPS {
            let (word, next) = match mark {
                Some('=') => return Ok(steps),
                Some('.') => self.until("=[,."),
                Some('[') => (self.until("]").0, self.rest.next()),
                _ => return Err("lacks its `=`"),
            };
            let index = word.parse().ok().filter(|index| *index <= MAX_INDEX);
            steps.push(match mark {
                Some('[') => Step::Index(index.ok_or("needs an index from 0 to 65536")?),
                _ if word.is_empty() => return Err("has an empty key"),
                _ => Step::Key(word),
            });
            mark = next;
        }
        Err("is nested too deeply")
    }

    fn value(&mut self) -> Result<Json, &'static str> {
        if !self.skip('{') {
            let (word, _) = self.until(",");
            return Ok(self.scalar(word));
        }
        let mut items = Vec::new();
        loop {
            let (word, mark) = self.until(",}");
            items.push(self.scalar(word));
            if mark.ok_or("has a list without its `}`")? == '}' {
                self.skip(',');
                return Ok(items.into());
            }
        }
    }

    /// Fractions and numbers with a leading zero stay text, so versions and ids keep their digits.
    fn scalar(&self, word: String) -> Json {
        match word.to_ascii_lowercase().as_str() {
            _ if !self.is_typed => word.into(),
            "true" => true.into(),
            "false" => false.into(),
            "null" => Json::Null,
            other if other.starts_with('0') && other != "0" => word.into(),
            other => other.parse::<i64>().map_or(word.into(), Json::from),
        }
    }

    fn skip(&mut self, mark: char) -> bool {
        self.rest.as_str().starts_with(mark) && self.rest.next().is_some()
    }

    fn until(&mut self, marks: &str) -> (String, Option<char>) {
        let mut word = String::new();
        loop {
            match self.rest.next() {
                Some('\\') => word.extend(self.rest.next()),
                Some(other) if !marks.contains(other) => word.push(other),
                mark => return (word, mark),
            }
        }
    }
}
