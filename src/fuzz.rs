//! Feeds a parser damaged copies of good input. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make it go on.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner, contextualize_config};

/// What means something to one of our grammars, or is awkward to cut, count or print.
const PIECES: &str = "\n|\r|\t| |  |- |: |:|#|'|\"|\\|[|]|{|}|,|&a |*a|<<: |>|? |!!|---\n|%|%2|~|null|true|0|-1|1.5|\
                      1e999|99999999999999999999999|_|.|..|/|//|=|@|<|\0|\u{1b}|é|µ|\u{85}|\u{feff}|🦀|[]|{}|\"\"";

/// At a place, cut so many characters and put in a piece, or else a copy of another part.
type Edit = (Index, usize, Option<&'static str>, Index);

fn damaged(sample: &str, edits: &[Edit]) -> String {
    let mut text: Vec<char> = sample.chars().collect();
    for (at, length, piece, from) in edits {
        let (at, from) = (at.index(text.len() + 1), from.index(text.len() + 1));
        let new: Vec<char> = match piece {
            Some(piece) => piece.chars().collect(),
            None => text[from..].iter().take(from % 40).copied().collect(),
        };
        text.splice(at..text.len().min(at + length), new);
    }
    text.into_iter().collect()
}

/// Fails with the smallest text found on which `check` panics.
pub fn parser(cases: u32, samples: &[&str], check: impl Fn(&str)) {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let piece = prop::option::weighted(0.8, select(Vec::from_iter(PIECES.split('|').chain(["|"]))));
    let edit =
        (any::<Index>(), prop_oneof![3 => 0..3usize, 1 => 0..30usize], piece, any::<Index>());
    let texts = (any::<Index>(), prop::collection::vec(edit, 0..4))
        .prop_map(|(sample, edits)| damaged(samples[sample.index(samples.len())], &edits));
    let outcome = TestRunner::new(contextualize_config(config)).run(&texts, |text| {
        check(&text);
        Ok(())
    });
    outcome.unwrap();
}
