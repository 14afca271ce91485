//! Writes a resource as HCL, formatted as `terraform fmt` would. Strings are escaped, so nothing in
//! the input is ever evaluated as HCL.

use std::collections::BTreeMap;

use serde_json::Value;
use tenancy_core::object::{elements, entries};
use tenancy_core::problem::{Path, PathStep};
use tenancy_core::schema::{Block, Field, Schema};
use tenancy_core::words;

const WIDTH: usize = 80;

/// Expressions to write in place of the values at some paths.
pub type References = BTreeMap<Path, String>;

pub fn resource(
    address: &str,
    block: &Block,
    arguments: &Value,
    references: &References,
    depends_on: Option<&str>,
) -> String {
    let mut parts = body(block, arguments, &Path::default(), references);
    parts.extend(depends_on.map(|dependency| format!("depends_on = [{dependency}]\n")));
    braces(&format!("resource \"{}\"", address.replace('.', "\" \"")), &parts)
}

/// The nested block `name` of `parent`, with these `arguments`.
pub fn nested_block(parent: &Block, name: &str, arguments: &Value) -> String {
    let block = parent.field(name).and_then(|field| field.schema.block());
    let parts = block.map(|it| body(it, arguments, &Path::default(), &References::new()));
    braces(name, &parts.unwrap_or_default())
}

/// `name` as an HCL identifier, for the name of a resource.
pub fn identifier(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("_{name}") }
}

fn braces(head: &str, parts: &[String]) -> String {
    if parts.is_empty() {
        format!("{head} {{}}\n")
    } else {
        format!("{head} {{\n{}}}\n", indented(&parts.join("\n")))
    }
}

fn indented(text: &str) -> String {
    let indent = |line: &str| if line == "\n" { line.to_owned() } else { format!("  {line}") };
    text.split_inclusive('\n').map(indent).collect()
}

/// The paragraphs of a block: all one-line attributes together, then each multi-line attribute,
/// then each nested block.
fn body(block: &Block, arguments: &Value, at: &Path, references: &References) -> Vec<String> {
    let mut attributes = Vec::new();
    let mut blocks = Vec::new();
    for Field { name, schema, nullable, .. } in &block.fields {
        let value = &arguments[name];
        let at = at.fields(name);
        let is_empty = value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(serde_json::Map::is_empty);
        match (schema, schema.block(), value) {
            _ if value.is_null() || (is_empty && !nullable) => {}
            (Schema::Block(_), Some(inner), Value::Object(_)) => {
                let parts = body(inner, value, &at, references);
                blocks.extend((*nullable || !parts.is_empty()).then(|| braces(name, &parts)));
            }
            (Schema::List(_), Some(inner), Value::Array(items))
                if items.iter().all(Value::is_object) =>
            {
                let nested_block = |(index, item)| {
                    braces(name, &body(inner, item, &at.join(PathStep::Index(index)), references))
                };
                blocks.extend(items.iter().enumerate().map(nested_block));
            }
            _ => attributes.push((
                (*name).to_owned(),
                references.get(&at).cloned().unwrap_or_else(|| expression(value)),
            )),
        }
    }
    let (long, short): (Vec<_>, Vec<_>) =
        attributes.into_iter().partition(|(_, text)| text.contains('\n'));
    let long = long.into_iter().map(|(name, text)| format!("{name} = {text}\n"));
    let short = (!short.is_empty()).then(|| aligned(&short));
    short.into_iter().chain(long).chain(blocks).collect()
}

fn aligned(pairs: &[(String, String)]) -> String {
    let width = pairs.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    words::join(pairs.iter().map(|(name, text)| format!("{name:width$} = {text}\n")), "")
}

fn expression(value: &Value) -> String {
    let as_heredoc = |value: &Value| heredoc(value.as_str()?);
    match (value, elements(value)) {
        (Value::String(_), _) if let Some(text) = as_heredoc(value) => text,
        (_, [only]) if let Some(text) = as_heredoc(only) => format!("[{text}\n]"),
        _ if inline(value).len() <= WIDTH => inline(value),
        (Value::Array(items), _) => {
            format!(
                "[\n{}]",
                words::join(items.iter().map(|item| format!("  {},\n", inline(item))), "")
            )
        }
        (Value::Object(_), _) => {
            let pairs: Vec<_> =
                entries(value).map(|(name, entry)| (key(name), inline(entry))).collect();
            format!("{{\n{}}}", indented(&aligned(&pairs)))
        }
        _ => inline(value),
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", words::join(items.iter().map(inline), ", ")),
        Value::Object(fields) if !fields.is_empty() => {
            let pairs =
                fields.iter().map(|(name, entry)| format!("{} = {}", key(name), inline(entry)));
            format!("{{ {} }}", words::join(pairs, ", "))
        }
        _ => value.to_string(),
    }
}

fn key(name: &str) -> String {
    let is_bare = identifier(name) == name && !["for", "null", "true", "false"].contains(&name);
    if is_bare { name.to_owned() } else { quoted(name) }
}

fn escape_interpolation(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

fn quoted(text: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", escape_interpolation(text).chars().map(escaped).collect::<String>())
}

/// `text` as an indented heredoc, if it has several lines and Terraform would read it back
/// unchanged.
fn heredoc(text: &str) -> Option<String> {
    const END: &str = "EOT";
    let is_plain = |line: &str| line.trim() != END && (line.is_empty() || !line.trim().is_empty());
    let fits = text.ends_with('\n')
        && text.lines().count() > 1
        && text.starts_with(|c: char| !c.is_whitespace())
        && !text.contains(|c: char| c.is_control() && c != '\n')
        && text.lines().all(is_plain);
    fits.then(|| format!("<<-{END}\n{}{END}", indented(&escape_interpolation(text))))
}
