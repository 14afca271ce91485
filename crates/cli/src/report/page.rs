//! What the page shows, in words and numbers. It has no markup, so a template can escape all of it.

use std::fmt::Display;

use tenancy_core::report::cost::to_the_cent;
use tenancy_core::words;

use super::chart::Chart;

pub struct Page {
    pub title: String,
    pub clusters: String,
    pub time: String,
    pub tiles: Vec<Tile>,
    pub sections: Vec<Section>,
}

/// One figure at the top.
pub struct Tile {
    pub label: String,
    pub value: String,
    pub note: String,
    pub tone: Tone,
    /// The id of its section.
    pub link: &'static str,
}

#[derive(Default)]
pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub lead: String,
    /// Why a cluster's part of it could not be read.
    pub unread: Vec<String>,
    /// What its figures leave out.
    pub caveats: Vec<String>,
    pub charts: Vec<Chart>,
    /// None of them is empty.
    pub tables: Vec<Table>,
    /// What to say if there is no table and nothing is unread.
    pub if_empty: &'static str,
}

pub struct Table {
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
}

pub struct Column {
    pub title: &'static str,
    pub is_numeric: bool,
}

#[derive(Clone)]
pub enum Cell {
    Text(String),
    /// A name, which is not to be broken across lines.
    Name(String),
    Number(String),
    /// With the number that it sorts by.
    Badge(Tone, String, i64),
    /// With the id of a section.
    Link(String, &'static str),
    Gauges(Vec<Gauge>),
}

/// An amount against its limit.
#[derive(Clone)]
pub struct Gauge {
    pub label: String,
    /// Such as `3 / 8`.
    pub text: String,
    pub percent: Option<u128>,
    pub tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
    Unknown,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
            Self::Unknown => "unknown",
        }
    }
}

impl Section {
    /// Adds a table, without the columns that are empty in every row. One without rows is left out.
    pub fn add<const N: usize>(
        &mut self,
        title: impl Into<String>,
        titles: [&'static str; N],
        rows: Vec<[Cell; N]>,
    ) {
        let used: Vec<_> =
            (0..N).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
        let column = |at: &usize| Column {
            title: titles[*at],
            is_numeric: rows.iter().any(|row| matches!(row[*at], Cell::Number(_))),
        };
        let columns = used.iter().map(column).collect();
        let cells = |row: [Cell; N]| {
            row.into_iter()
                .enumerate()
                .filter(|(at, _)| used.contains(at))
                .map(|(_, it)| it)
                .collect()
        };
        if !rows.is_empty() {
            self.tables.push(Table {
                title: title.into(),
                columns,
                rows: rows.into_iter().map(cells).collect(),
            });
        }
    }
}

impl Cell {
    pub fn text(text: impl Display) -> Self {
        Self::Text(text.to_string())
    }

    pub fn name(name: impl Display) -> Self {
        Self::Name(name.to_string())
    }

    pub fn optional(name: Option<impl Display>) -> Self {
        Self::Name(words::join(name, ""))
    }

    /// All of `items`, so that the page's filter finds each.
    pub fn list(items: impl IntoIterator<Item = impl Display>) -> Self {
        Self::Text(words::join(items, ", "))
    }

    pub fn count(count: usize) -> Self {
        Self::Number(count.to_string())
    }

    pub fn money(amount: f64) -> Self {
        Self::Number(money(amount))
    }

    /// A badge that sorts the worst first.
    pub fn badge(tone: Tone, text: impl Display) -> Self {
        let order = [Tone::Unknown, Tone::Bad, Tone::Warning, Tone::Plain, Tone::Good];
        Self::Badge(
            tone,
            text.to_string(),
            (0..).zip(order).find(|(_, it)| *it == tone).map_or(0, |(rank, _)| rank),
        )
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Text(text)
            | Self::Name(text)
            | Self::Number(text)
            | Self::Badge(_, text, _)
            | Self::Link(text, _) => text.is_empty(),
            Self::Gauges(gauges) => gauges.is_empty(),
        }
    }
}

impl Gauge {
    /// The percent of the fullest of `gauges`, which is what their cell sorts by.
    pub fn fullest(gauges: &[Self]) -> u128 {
        gauges.iter().filter_map(|it| it.percent).max().unwrap_or(0)
    }

    pub fn width(&self) -> u128 {
        self.percent.unwrap_or(0).min(100)
    }
}

/// Such as `12,480.50`.
pub fn money(amount: f64) -> String {
    let text = format!("{:.2}", to_the_cent(amount));
    let (whole, cents) = text.split_at(text.len() - 3);
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    words::join(groups, ",") + cents
}
