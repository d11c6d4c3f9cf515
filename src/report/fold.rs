//! Shortens lists of numbered names: `nodes-1`, `nodes-2`, `nodes-3` become `nodes-{1..3}`.

use std::collections::BTreeMap;

pub fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut numbers_by_stem: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    let mut folded = Vec::new();
    for name in names {
        let numbered = name.rsplit_once('-').and_then(|(stem, digits)| {
            let number: u32 = digits.parse().ok()?;
            (number.to_string() == digits).then_some((stem, number))
        });
        match numbered {
            Some((stem, number)) => numbers_by_stem.entry(stem).or_default().push(number),
            None => folded.push(name.to_owned()),
        }
    }
    for (stem, mut numbers) in numbers_by_stem {
        numbers.sort_unstable();
        let runs = numbers.chunk_by(|low, high| low.checked_add(1) == Some(*high));
        let runs = runs.flat_map(|run| match run {
            [first, _, .., last] => vec![format!("{first}..{last}")],
            short => short.iter().map(u32::to_string).collect(),
        });
        let list = runs.collect::<Vec<_>>().join(",");
        folded.push(match numbers.len() {
            1 => format!("{stem}-{list}"),
            _ => format!("{stem}-{{{list}}}"),
        });
    }
    folded.sort();
    folded
}

#[cfg(test)]
mod tests {
    #[test]
    fn folds_runs_and_keeps_other_names() {
        let names = ["a-3", "api", "a-1", "a-2", "a-10", "b-4", "b-5", "c-1", "d-01"];
        assert_eq!(super::names(names), ["a-{1..3,10}", "api", "b-{4,5}", "c-1", "d-01"]);
    }
}
