//! The lines of a cost report, as columns or as CSV.

use anyhow::Result;
use serde_json::{Value, json};

use crate::output::{columns, csv};

pub struct Table {
    pub titles: Vec<String>,
    /// The cells of each line's key, and its other cells.
    pub lines: Vec<(Vec<String>, Vec<String>)>,
    /// Without keys.
    pub totals: Vec<Vec<String>>,
}

impl Table {
    pub fn text(self) -> String {
        let width = self.titles.len();
        let titles = self.titles.iter().map(|it| it.to_ascii_uppercase()).collect();
        let or_none = |cell: String| if cell.is_empty() { "<none>".to_owned() } else { cell };
        let line = |(key, cells): (Vec<_>, _)| key.into_iter().map(or_none).chain(cells).collect();
        let total = |cells: Vec<String>| {
            let mut row = vec!["TOTAL".to_owned()];
            row.resize(width - cells.len(), String::new());
            [row, cells].concat()
        };
        let rows = self.lines.into_iter().map(line).chain(self.totals.into_iter().map(total));
        columns([titles].into_iter().chain(rows).collect())
    }

    /// No cell can start a formula: each is a number, letters, or names that Kubernetes has validated.
    pub fn csv(self) -> Result<String> {
        csv([self.titles]
            .into_iter()
            .chain(self.lines.into_iter().map(|(key, cells)| [key, cells].concat())))
    }
}

/// The JSON of a `line`, with the value of each of the `columns` of its `key`.
pub fn with_key(mut line: Value, columns: &[&str], key: &[String]) -> Value {
    for (column, value) in columns.iter().zip(key) {
        line[column] = json!(Some(value).filter(|it| !it.is_empty()));
    }
    line
}
