//! A seeded fuzzer for the parsers that we wrote. It mutates samples, and is not guided by coverage.
//!
//! `FUZZ_SECONDS=60 cargo test --lib fuzzed` goes on for that long with each parser, from a new seed.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

const USUAL_ROUNDS: u64 = 1000;
const AWKWARD: [&str; 44] = [
    "\0",
    "\r\n",
    "\n",
    "\t",
    " ",
    "\"",
    "'",
    "`",
    "\\",
    "/",
    "{{",
    "}}",
    "${",
    "$",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    ">",
    "&",
    "#",
    "%",
    ":",
    ";",
    ",",
    "-",
    ".",
    "*",
    "=",
    "|",
    "é",
    "İ",
    "😀",
    "\u{202e}",
    "\u{feff}",
    "\u{3000}",
    "0",
    "-1",
    "9223372036854775807",
    "18446744073709551616",
    "1e999",
];

/// Fails if `parse` panics, which is also how it says that a result is wrong.
#[track_caller]
pub fn fuzz<T>(samples: &[&str], parse: impl Fn(&str) -> T) {
    let seconds = std::env::var("FUZZ_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let (mut dice, began) = (StdRng::seed_from_u64(seconds.map_or(1, |_| rand::random())), Instant::now());
    let rounds = (0..).take_while(|round| seconds.map_or(*round < USUAL_ROUNDS, |seconds| began.elapsed() < seconds));
    let rounds = rounds.inspect(|_| {
        let input = mutated(samples, &mut dice);
        assert!(catch_unwind(AssertUnwindSafe(|| parse(&input))).is_ok(), "this input made it panic: {input:?}");
    });
    println!("{} inputs at {}", rounds.count(), std::panic::Location::caller());
}

fn mutated(samples: &[&str], dice: &mut StdRng) -> String {
    let sample = |dice: &mut StdRng| Vec::from_iter(samples.choose(dice).unwrap().chars());
    let stretch = |length: usize, dice: &mut StdRng| {
        let start = dice.random_range(0..=length);
        start..length.min(start + (1 << dice.random_range(0..6)) - 1)
    };
    let mut text = sample(dice);
    for _ in 0..1 << dice.random_range(0..4) {
        let place = stretch(text.len(), dice);
        let replacement = match dice.random_range(0..16) {
            0 => {
                text.truncate(place.start);
                continue;
            }
            // Deep nesting, and long lines.
            1 => text[place.clone()].repeat(dice.random_range(2..600)),
            2..5 => Vec::new(),
            5..9 => {
                let other = sample(dice);
                other[stretch(other.len(), dice)].into()
            }
            _ => AWKWARD.choose(dice).unwrap().chars().collect(),
        };
        text.splice(if dice.random() { place } else { place.start..place.start }, replacement);
    }
    text.into_iter().collect()
}
