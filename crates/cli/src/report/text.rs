//! Prints the page's tables for a terminal.

use tenancy_core::words;

use super::page::{Cell, Page, Section, Table};
use crate::output::columns;

pub fn render(page: &Page) -> String {
    let head = line(&format!("{}: {}, {}", page.title, page.clusters, page.time));
    words::join([head].into_iter().chain(page.sections.iter().map(section)), "\n")
}

/// `text` on one line, which cannot steer the terminal.
fn line(text: &str) -> String {
    columns(vec![vec![text.to_owned()]])
}

fn section(section: &Section) -> String {
    let mut parts = vec![line(&format!("== {}", section.title))];
    parts.extend(section.unread.iter().map(|it| line(&format!("Could not be read: {it}"))));
    parts.extend(section.caveats.iter().map(|it| line(it)));
    parts.extend(section.tables.iter().map(table));
    if section.tables.is_empty() && section.unread.is_empty() {
        parts.push(line(section.if_empty));
    }
    parts.join("\n")
}

fn table(table: &Table) -> String {
    let titles = table.columns.iter().map(|it| it.title.to_uppercase()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(cell).collect());
    let title =
        if table.title.is_empty() { String::new() } else { line(&format!("{}:", table.title)) };
    title + &columns([titles].into_iter().chain(rows).collect())
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(text)
        | Cell::Name(text)
        | Cell::Number(text)
        | Cell::Badge(_, text, _)
        | Cell::Link(text, _) => text.clone(),
        Cell::Gauges(gauges) => {
            words::join(gauges.iter().map(|it| format!("{} {}", it.label, it.text)), ", ")
        }
    }
}
