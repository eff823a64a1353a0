//! Feeds a parser its own samples, damaged at random. `NODEWARD_SEED` and `NODEWARD_CASES` explore further.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use fastrand::Rng;

/// What parsers tend to trip on.
const TOKENS: [&str; 36] = [
    "",
    "0",
    "-1",
    "+1",
    "1.10",
    "0x10",
    "255",
    "256",
    "65536",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551616",
    "1e999",
    "null",
    "true",
    "[]",
    "{}",
    "\"\"",
    "é",
    "\u{feff}",
    "\u{1f600}",
    "\0",
    "\n",
    "\r\n",
    "\n---\n",
    "&a ",
    "*a",
    "<<: ",
    "!!binary ",
    "/",
    ",",
    ":",
    "=",
    "-",
    "\\",
];

/// Fails with the input, if `check` panics for any.
pub fn fuzz(samples: &[&str], usual_cases: u64, check: impl FnMut(&str) + Send) {
    // The program's threads have this much stack, and a test's has less.
    let thread = thread::Builder::new().stack_size(8 << 20);
    thread::scope(|scope| {
        thread.spawn_scoped(scope, || try_inputs(samples, usual_cases, check)).expect("it starts");
    });
}

fn try_inputs(samples: &[&str], usual_cases: u64, mut check: impl FnMut(&str)) {
    let given = |name| std::env::var(name).ok().map(|it| it.parse().expect("it is a number"));
    let mut random = Rng::with_seed(given("NODEWARD_SEED").unwrap_or(0));
    samples.iter().for_each(|sample| check(sample));
    for _ in 0..given("NODEWARD_CASES").unwrap_or(usual_cases) {
        let mut input = samples[random.usize(..samples.len())].to_owned();
        for _ in 0..1 << random.u32(0..3) {
            input = damaged(&input, samples, &mut random);
        }
        assert!(
            catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok(),
            "the input was {input:?}"
        );
    }
}

/// It works on words and marks, so that much of what it makes still parses.
fn damaged(text: &str, samples: &[&str], random: &mut Rng) -> String {
    let (mut ours, theirs) = (pieces(text), pieces(samples[random.usize(..samples.len())]));
    let mut span = |length: usize| {
        let (start, longest) = (random.usize(..=length), if random.bool() { 1 } else { 12 });
        start..length.min(start + random.usize(..=longest))
    };
    let (here, there) = (span(ours.len()), span(theirs.len()));
    let word = ours
        .iter()
        .skip(here.start)
        .position(|it| it.starts_with(char::is_alphanumeric))
        .map(|at| here.start + at);
    let token = TOKENS[random.usize(..TOKENS.len())];
    match (random.u8(..8), word) {
        (0..=2, Some(word)) => ours[word] = token,
        (3 | 4, Some(word)) => {
            ours[word] = theirs
                .iter()
                .skip(there.start)
                .find(|it| it.starts_with(char::is_alphanumeric))
                .unwrap_or(&token)
        }
        (5, _) => _ = ours.splice(here, theirs[there].iter().copied()),
        (6, _) => _ = ours.splice(here.clone(), ours[here].repeat(random.usize(..100))),
        _ => _ = ours.splice(here, [token]),
    }
    ours.concat()
}

fn pieces(text: &str) -> Vec<&str> {
    let mut rest = text;
    let next = || {
        let word = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let piece;
        (piece, rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
        Some(piece)
    };
    std::iter::from_fn(next).collect()
}
