//! Lays sections out, and makes them fit a terminal.

use anstyle::{AnsiColor, Style};
use nodeward_output::safe;

pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const UNSETTLED: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

const MAX_LINES_PER_ENTRY: usize = 3;
const HINT: &str = "`nodeward status --all` shows what is left out.";

/// The size of the terminal, in characters.
#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// A heading and its entries in the text of `nodeward status`.
pub struct Section {
    pub heading: String,
    pub style: Style,
    /// The entries, with the most important first, because entries are dropped from the end.
    pub entries: Vec<String>,
    /// The number of entries that are kept when the section is shortened to fit the terminal.
    pub least: usize,
}

impl Section {
    pub fn new(heading: impl Into<String>, style: Style, entries: Vec<String>) -> Self {
        Self { heading: heading.into(), style, entries, least: 1 }
    }

    /// Makes a section whose heading is the table's header row. Returns None if the table is empty.
    pub fn table(table: &str) -> Option<Self> {
        let mut lines = table.lines().map(str::to_owned);
        Some(Self::new(lines.next()?, HEADING, lines.collect()))
    }
}

/// Formats the sections. To fit a terminal of the given size, this first drops blank lines and then
/// drops entries from the bottom up. One row is left for the prompt.
pub fn draw(sections: &[Section], size: Option<Size>) -> String {
    let mut shown: Vec<_> = sections.iter().map(|section| section.entries.len()).collect();
    let mut is_spaced = true;
    loop {
        let mut lines = lay_out(sections, &shown, is_spaced, size.map(|it| it.columns.max(20)));
        let room = size.map_or(usize::MAX, |it| it.rows.saturating_sub(1).max(1));
        let spare =
            shown.iter_mut().zip(sections).rfind(|(shown, section)| **shown > section.least);
        match spare {
            _ if lines.len() <= room => return lines.join("\n"),
            _ if is_spaced => is_spaced = false,
            Some((shown, _)) => *shown = (*shown - 1).min(room),
            None => {
                lines.truncate(room);
                return lines.join("\n");
            }
        }
    }
}

/// Returns the lines of the output, with the first `shown[i]` entries of each section.
fn lay_out(
    sections: &[Section],
    shown: &[usize],
    is_spaced: bool,
    columns: Option<usize>,
) -> Vec<String> {
    let (mut lines, mut is_whole) = (Vec::new(), true);
    for (Section { heading, style, entries, .. }, &shown) in sections.iter().zip(shown) {
        if is_spaced && !lines.is_empty() {
            lines.push(String::new());
        }
        let more = entries.len() - shown;
        let heading = if more == 0 { heading.clone() } else { format!("{heading}   (+{more})") };
        lines.extend(wrap(&heading, columns).iter().map(|line| format!("{style}{line}{style:#}")));
        for entry in &entries[..shown] {
            let mut wrapped = wrap(entry, columns);
            if columns.is_some() && wrapped.len() > MAX_LINES_PER_ENTRY {
                wrapped.truncate(MAX_LINES_PER_ENTRY);
                wrapped[MAX_LINES_PER_ENTRY - 1].push('…');
                is_whole = false;
            }
            lines.extend(wrapped);
        }
        is_whole &= more == 0;
    }
    lines.extend((!is_whole).then(|| wrap(HINT, columns)).into_iter().flatten());
    lines
}

/// Wraps text, and leaves one column for an ellipsis. Every line but the first is indented, so that
/// no message can be mistaken for a heading or for another entry.
fn wrap(text: &str, columns: Option<usize>) -> Vec<String> {
    let width = columns.map_or(usize::MAX, |columns| columns - 1);
    let options = textwrap::Options::new(width)
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = safe(text).replace("\n  ", "\n");
    textwrap::wrap(&text, options).into_iter().map(Into::into).collect()
}
