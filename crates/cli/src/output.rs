//! Standard output.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde_json::Value;
use tenancy_core::object::Object;
use tenancy_core::yaml::{self, Scalars};

/// Prints `text`. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints `objects` as YAML documents.
pub fn print_objects(objects: &[Object]) -> Result<()> {
    objects.iter().try_for_each(|it| print(&format!("---\n{}", to_yaml(it.body()))))
}

/// `value` as text that Kubernetes reads back as the same. That is JSON, if YAML will not do.
pub fn to_yaml(value: &Value) -> String {
    let is_same = |text: &String| {
        let read = yaml::parse(text, Scalars::Kubernetes);
        matches!(read.as_deref(), Ok([it]) if it.value == *value)
    };
    serde_saphyr::to_string(value).ok().filter(is_same).unwrap_or_else(|| format!("{value:#}\n"))
}

/// How a report is printed.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// `rows` below their `titles`, in columns.
pub fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [titles.map(String::from)].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        tenancy_core::words::join(cells, "   ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
