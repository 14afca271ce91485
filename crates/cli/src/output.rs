//! Prints text, YAML and tables to standard output.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde_json::Value;
use tenancy_core::disclosure::Disclosure;
use tenancy_core::object::Object;
use tenancy_core::yaml::{self, Scalars};

/// Prints `text`. A closed pipe, as when the reader is `head`, is not an error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints `objects` as YAML documents.
pub fn print_objects(objects: &[Object]) -> Result<()> {
    objects.iter().try_for_each(|object| print(&format!("---\n{}", to_yaml(object.body()))))
}

/// `value` as YAML, or as JSON if Kubernetes would read the YAML back as a different value.
pub fn to_yaml(value: &Value) -> String {
    let round_trips = |text: &String| {
        let read = yaml::parse(text, Scalars::Kubernetes);
        matches!(read.as_deref(), Ok([document]) if document.value == *value)
    };
    serde_saphyr::to_string(value)
        .ok()
        .filter(round_trips)
        .unwrap_or_else(|| format!("{value:#}\n"))
}

/// How a report is printed.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The flag of the commands that print how objects differ.
#[derive(clap::Args)]
pub struct DriftValues {
    /// Also quote labels, annotations and the text in manifests, which may be sensitive
    #[arg(long)]
    drift_values: bool,
}

impl DriftValues {
    pub fn disclosure(&self) -> Disclosure {
        if self.drift_values { Disclosure::FreeText } else { Disclosure::NoFreeText }
    }
}

/// `rows` below their `titles`, in columns.
pub fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    columns([titles.map(String::from)].into_iter().chain(rows).map(Vec::from).collect())
}

/// As [`table`], where the first column has the workspace. It is left out unless some tenant `is_in_one`.
pub fn by_workspace<const N: usize>(
    is_in_one: bool,
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let shown = |row: [String; N]| row.into_iter().skip(usize::from(!is_in_one)).collect();
    columns([titles.map(String::from)].into_iter().chain(rows).map(shown).collect())
}

/// `rows` of equal length, in columns.
pub fn columns(mut rows: Vec<Vec<String>>) -> String {
    // The name of a user can hold anything, and must not start a line or steer the terminal.
    for cell in rows.iter_mut().flatten().filter(|cell| cell.contains(char::is_control)) {
        *cell = cell.escape_debug().to_string();
    }
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| cell.clone() + &" ".repeat(width - cell.chars().count()));
        tenancy_core::words::join(cells, "   ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
/// `rows` of equal length, as CSV.
pub fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
