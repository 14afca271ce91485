//! Builds documents from the YAML parser's events, within the limits on size, nesting and alias
//! expansion.

use std::collections::{BTreeMap, HashMap};

use granit_parser::{Event, Options, Parser, ScalarStyle, Tag};
use serde_json::Value;

use super::{Document, Error, Lines, MAX_DEPTH, MAX_NODES, Scalars, spaces};

/// About what an empty value takes in memory.
const NODE_SIZE: usize = 64;

#[derive(Clone)]
struct Node {
    value: Value,
    lines: Lines,
    /// About how many bytes a copy takes.
    size: usize,
    /// How many keys and values it has, itself included.
    nodes: usize,
    depth: usize,
}

/// A list or a mapping whose end the parser has not reached yet.
struct OpenCollection {
    anchor: usize,
    line: usize,
    is_mapping: bool,
    /// In a mapping, keys and values alternate.
    children: Vec<Node>,
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub scalars: Scalars,
    /// Whether the caller keeps every document, so that [`MAX_NODES`] applies to their sum.
    pub holds_all: bool,
    pub last_key_wins: bool,
}

pub struct Builder {
    dialect: Dialect,
    /// How many keys and values are in memory.
    nodes: usize,
    /// How many more bytes anchors and aliases may copy.
    budget: usize,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Node>,
}

impl Builder {
    pub fn new(dialect: Dialect, budget: usize) -> Self {
        Self { dialect, nodes: 0, budget, open: Vec::new(), anchors: HashMap::new() }
    }

    pub fn read(
        &mut self,
        text: &str,
        lines_before: usize,
        each: &mut impl FnMut(Document),
    ) -> Result<(), Error> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        // Both scalars and errors come in the order of the text, so each line is looked at once.
        let mut unseen_lines = (1..).zip(text.lines()).peekable();
        let mut stray_between = |first: usize, last: usize| {
            std::iter::from_fn(|| unseen_lines.next_if(|(number, _)| *number <= last))
                .filter(|(number, _)| *number >= first)
                .find_map(|(number, line)| spaces::stray_in(lines_before + number, line))
        };
        let mut stray_space = None;
        let mut last_scalar_line = 0;
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| {
                let line = error.marker().line();
                let stray = stray_space.take().or_else(|| stray_between(last_scalar_line, line));
                stray.unwrap_or_else(|| Error {
                    line: lines_before + line,
                    cause: format!("this is not YAML or JSON: {}", error.info()),
                })
            })?;
            if let Event::Scalar(text, style, ..) = &event {
                last_scalar_line = span.end.line();
                if *style == ScalarStyle::Plain && stray_space.is_none() && spaces::has_odd(text) {
                    stray_space = stray_between(span.start.line(), span.end.line());
                }
            }
            let line = lines_before + span.start.line();
            let Some((anchor, node)) = self.take(event, line)? else { continue };
            if node.depth + self.open.len() > MAX_DEPTH {
                return Err(too_deep(line));
            }
            if anchor != 0 {
                self.spend(node.size, line)?;
                self.hold(node.nodes, line)?;
                self.anchors.insert(anchor, node.clone());
            }
            if let Some(parent) = self.open.last_mut() {
                parent.children.push(node);
            } else {
                self.anchors.clear();
                if !self.dialect.holds_all {
                    self.nodes = 0;
                }
                // A stray space in the first line makes that line a whole document of text, and the
                // syntax error comes only after it.
                let stray_space =
                    if node.depth == 0 { stray_space.clone() } else { stray_space.take() };
                if !node.value.is_null() {
                    each(Document { value: node.value, lines: node.lines, stray_space });
                }
            }
        }
        Ok(())
    }

    /// The node that `event` completes, with the number of its anchor or 0.
    fn take(&mut self, event: Event<'_>, line: usize) -> Result<Option<(usize, Node)>, Error> {
        let fail = |cause: &str| Error { line, cause: cause.to_owned() };
        if event.tag().is_some_and(Tag::is_custom) {
            return Err(fail(
                "Kubernetes knows no custom tags; put a value that starts with \"!\" in quotes",
            ));
        }
        Ok(match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_key = self
                    .open
                    .last()
                    .is_some_and(|parent| parent.is_mapping && parent.children.len() % 2 == 0);
                let is_typed = tag.as_deref().map_or(style == ScalarStyle::Plain, |tag| {
                    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                self.hold(1, line)?;
                let size = NODE_SIZE + text.len();
                let value = if is_typed && !is_key {
                    self.dialect.scalars.resolve(&text)
                } else {
                    text.into_owned().into()
                };
                let lines = Lines { line, children: Vec::new() };
                Some((anchor, Node { value, lines, size, nodes: 1, depth: 0 }))
            }
            Event::Alias(anchor) => {
                let &Node { size, nodes, .. } = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| fail("an alias is inside its own anchor"))?;
                self.spend(size, line)?;
                self.hold(nodes, line)?;
                self.anchors.get(&anchor).map(|node| (0, node.clone()))
            }
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                if self.open.len() >= MAX_DEPTH {
                    return Err(too_deep(line));
                }
                self.hold(1, line)?;
                let is_mapping = matches!(event, Event::MappingStart(..));
                self.open.push(OpenCollection { anchor, line, is_mapping, children: Vec::new() });
                None
            }
            Event::SequenceEnd | Event::MappingEnd => {
                self.open.pop().map(|open| open.close(self.dialect)).transpose()?
            }
            _ => None,
        })
    }

    fn hold(&mut self, nodes: usize, line: usize) -> Result<(), Error> {
        self.nodes += nodes;
        if self.nodes <= MAX_NODES {
            return Ok(());
        }
        let millions = MAX_NODES / 1_000_000;
        let cause = format!("it has more than {millions} million keys and values; split it");
        Err(Error { line, cause })
    }

    fn spend(&mut self, size: usize, line: usize) -> Result<(), Error> {
        let cause = || "its anchors and aliases expand too far; write the values out".to_owned();
        self.budget =
            self.budget.checked_sub(size).ok_or_else(|| Error { line, cause: cause() })?;
        Ok(())
    }
}

fn too_deep(line: usize) -> Error {
    Error { line, cause: format!("it is nested more than {MAX_DEPTH} deep") }
}

impl OpenCollection {
    fn close(self, dialect: Dialect) -> Result<(usize, Node), Error> {
        let size = NODE_SIZE + self.children.iter().map(|it| it.size).sum::<usize>();
        let nodes = 1 + self.children.iter().map(|it| it.nodes).sum::<usize>();
        let depth = 1 + self.children.iter().map(|it| it.depth).max().unwrap_or(0);
        let (value, children) = if self.is_mapping {
            let entries = mapping(self.children, dialect)?
                .into_iter()
                .map(|(key, (value, lines))| ((key, value), lines));
            let (entries, children) = entries.unzip();
            (Value::Object(entries), children)
        } else {
            let (elements, children) =
                self.children.into_iter().map(|child| (child.value, child.lines)).unzip();
            (Value::Array(elements), children)
        };
        let lines = Lines { line: self.line, children };
        Ok((self.anchor, Node { value, lines, size, nodes, depth }))
    }
}

fn mapping(
    children: Vec<Node>,
    dialect: Dialect,
) -> Result<BTreeMap<String, (Value, Lines)>, Error> {
    let mut entries = BTreeMap::new();
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(Node { value, mut lines, .. })) = (children.next(), children.next())
    {
        let line = key.lines.line;
        let fail = |cause: String| Err(Error { line, cause });
        let Value::String(key) = key.value else {
            return fail(
                "a key is not text; quote the value, or if this is a template, render it first"
                    .into(),
            );
        };
        match (key.as_str(), value) {
            ("<<", Value::Array(sources)) => merged.extend(sources.into_iter().zip(lines.children)),
            ("<<", source) => merged.push((source, lines)),
            // Charts often repeat a label with the same value, which is harmless.
            (_, value)
                if !dialect.last_key_wins
                    && entries.get(&key).is_some_and(|(earlier, _)| *earlier != value) =>
            {
                return fail(format!(
                    "the key {key:?} has two values; keep one, or put --- between two objects"
                ));
            }
            (_, value) => {
                lines.line = line;
                entries.insert(key, (value, lines));
            }
        }
    }
    for (source, lines) in merged {
        let Value::Object(source) = source else {
            return Err(Error {
                line: lines.line,
                cause: "only mappings can be merged with <<".into(),
            });
        };
        for ((key, value), lines) in source.into_iter().zip(lines.children) {
            entries.entry(key).or_insert((value, lines));
        }
    }
    Ok(entries)
}
