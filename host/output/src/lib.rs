//! Formats and prints the output of commands, as text, JSON or YAML.

use std::io::{ErrorKind, Write};

use anstyle::AnsiColor;
use comfy_table::{Table, presets};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodeward_api::{Comparison, HoldStatus, Problem};
use nodeward_model::text::{counted, joined, printable};
use serde::Serialize;

const MAX_LINE_BYTES: usize = 4096;

/// Why a result could not be printed.
#[derive(Debug, thiserror::Error)]
pub enum PrintError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Yaml(#[from] serde_saphyr::ser::Error),
    #[error(transparent)]
    Write(#[from] std::io::Error),
}

/// The output formats that `--output` accepts.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub struct Output {
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

impl Output {
    pub fn format(&self) -> Format {
        self.output
    }

    /// Prints the value to standard output in the chosen format. For the text format, `text` turns
    /// the value into paragraphs, and empty paragraphs are left out.
    pub fn print<T: Serialize>(
        &self,
        value: &T,
        text: impl FnOnce(&T) -> Vec<String>,
    ) -> Result<(), PrintError> {
        write(&self.render(value, text)?)
    }

    /// Returns the text that [`Self::print`] would print.
    pub fn render<T: Serialize>(
        &self,
        value: &T,
        text: impl FnOnce(&T) -> Vec<String>,
    ) -> Result<String, PrintError> {
        Ok(match self.output {
            Format::Json => serde_json::to_string_pretty(value)?,
            Format::Yaml => yaml(value)?,
            Format::Text => safe(&paragraphs(text(value))),
        })
    }
}

/// Joins paragraphs with blank lines, and leaves out the empty ones.
pub fn paragraphs(mut all: Vec<String>) -> String {
    all.retain(|paragraph| !paragraph.is_empty());
    all.join("\n\n")
}

/// Returns a value as YAML. Strings are quoted, and not written as blocks, because kubectl and Helm
/// refuse a block that begins with a tab.
pub fn yaml(value: &impl Serialize) -> Result<String, PrintError> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}

/// Writes text and one final newline to standard output. Colours are kept only if the output is a
/// terminal and `NO_COLOR` is not set.
pub fn write(text: &str) -> Result<(), PrintError> {
    let line = format!("{}\n", text.trim_end());
    // The stream that strips colours also strips DEL characters, which JSON may contain unescaped.
    match text.contains('\x1b') {
        true => send(&mut anstream::stdout(), &line).map(drop),
        false => send(&mut std::io::stdout(), &line).map(drop),
    }
}

/// Writes text to a stream, and returns false if the reader has closed the pipe. A closed pipe is
/// not an error, because programs such as `head` stop reading early.
pub fn send(stream: &mut impl Write, text: &str) -> Result<bool, PrintError> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        written => Ok(written.is_ok()),
    }
}

pub fn warn(text: &str) {
    print_diagnostic("warning", AnsiColor::Yellow, text);
}

pub fn error(text: &str) {
    print_diagnostic("error", AnsiColor::Red, text);
}

fn print_diagnostic(word: &str, colour: AnsiColor, text: &str) {
    let style = colour.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}{word}:{style:#} {}", safe(text));
}

/// Escapes untrusted text for use within one line. Unlike [`safe`], this escapes newlines too.
pub fn inline(text: &str) -> String {
    printable(text, MAX_LINE_BYTES)
}

/// Escapes control characters and shortens very long lines, so that text from a file, a cluster or
/// a policy cannot send commands to the terminal.
pub fn safe(text: &str) -> String {
    text.lines().map(|line| printable(line, MAX_LINE_BYTES)).collect::<Vec<_>>().join("\n")
}

/// Formats rows in columns, as kubectl does, or returns an empty string if there are no rows. Cells
/// are escaped, so that a newline in a cell cannot start another row.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| inline(&cell)));
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}

/// Describes a hold under a heading, with the digest that `nodeward approve` takes.
pub fn hold(hold: &HoldStatus, heading: &str) -> String {
    format!("{heading} ({}): {}\n  Digest: {}", hold.reason, hold_in_full(hold), hold.digest)
}

/// Describes each hold in a paragraph of its own.
pub fn holds(holds: &[HoldStatus], heading: &str) -> String {
    holds.iter().map(|it| hold(it, heading)).collect::<Vec<_>>().join("\n\n")
}

/// Returns a hold's message, followed by lines for its sources, keys, nodes and dependents.
pub fn hold_in_full(hold: &HoldStatus) -> String {
    let line = |title: &str, items: &[String], total: i64| {
        let shown = &items[..items.len().min(10)];
        match (total as usize).max(items.len()) - shown.len() {
            _ if shown.is_empty() => String::new(),
            0 => format!("\n  {title}: {}", joined(shown)),
            more => format!("\n  {title}: {} and {more} more", joined(shown)),
        }
    };
    let keys: Vec<_> = hold.keys.iter().map(|key| format!("{} {}", key.kind, key.key)).collect();
    let sources = hold.sources.iter().take(3).map(|source| format!("\n  From: {source}"));
    [
        hold.message.clone(),
        sources.collect(),
        if hold.sources.len() > 3 { ", and others".into() } else { String::new() },
        line("Keys", &keys, hold.key_count),
        line("Nodes", &hold.nodes, hold.node_count),
        line("Depending on it", &hold.dependents, 0),
    ]
    .concat()
}

/// Returns a one-line summary of how a candidate policy differs from the running one, and the
/// examples. `subject` is what the hook asks about, such as `node`.
pub fn comparison(title: &str, subject: &str, it: &Comparison) -> (String, Vec<String>) {
    let Comparison { subjects, compared, differing, failed, examples } = it;
    let all = counted(*subjects as usize, subject);
    let cut =
        if compared < subjects { format!("; it stopped after {compared}") } else { String::new() };
    let or_nothing = |text: &str| if text.is_empty() { "-".into() } else { text.to_owned() };
    let examples = examples.iter().map(|it| {
        format!(
            "  {}\n    running:   {}\n    candidate: {}",
            it.subject,
            or_nothing(&it.running),
            or_nothing(&it.candidate)
        )
    });
    (
        format!("{title}: differs on {differing} and fails on {failed} of {all}{cut}"),
        examples.collect(),
    )
}

/// Formats a size in KiB or MiB.
pub fn bytes(count: usize) -> String {
    match count {
        ..0x10_0000 => format!("{} KiB", count.div_ceil(1024)),
        _ => format!("{:.1} MiB", count as f64 / f64::from(1 << 20)),
    }
}

/// Formats the time that has passed since a timestamp, such as `3m 20s`.
pub fn age(since: &Time) -> String {
    let seconds = jiff::Timestamp::now().as_second() - since.0.as_second();
    format!("{:#}", jiff::SignedDuration::from_secs(seconds.max(0)))
}

/// Formats problems as a table, with `title` as the heading of the first column.
pub fn problems(title: &str, problems: &[Problem]) -> String {
    let rows = problems.iter().map(|problem| {
        let object = format!("{}/{}", problem.kind.to_lowercase(), problem.name);
        [object, problem.reason.clone(), problem.message.clone()]
    });
    table([title, "REASON", "MESSAGE"], rows)
}
