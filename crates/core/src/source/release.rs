//! What Helm is asked to render, and what it answers.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{model, words};

/// What Helm has made of a [`Release`].
pub struct Rendered {
    pub objects: Vec<Value>,
    /// All that the objects follow from, but for chance and the clock.
    pub inputs: String,
}

/// Where a chart comes from.
pub enum Chart<'a> {
    Remote(&'a model::Helm),
    Files(std::borrow::Cow<'a, BTreeMap<String, String>>),
}

/// A chart with all that it is rendered with.
pub struct Release<'a> {
    pub chart: Chart<'a>,
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: Value,
}

impl Chart<'_> {
    /// What tells this chart from all others.
    pub fn digest(&self) -> String {
        words::digest(match self {
            Self::Remote(remote) => {
                json!([remote.chart, remote.repository, remote.version]).to_string()
            }
            Self::Files(files) => json!(files).to_string(),
        })
    }
}

/// A chart that renders the Go template `body`, with its values at the top as well.
pub fn of_go_template(body: &str) -> BTreeMap<String, String> {
    let main = concat!(
        r#"{{ tpl (.Files.Get "body") (merge (dict "Values" .Values "Release" .Release "#,
        r#""Template" .Template "Capabilities" .Capabilities) .Values) }}"#,
    );
    let files = [
        ("Chart.yaml", "apiVersion: v2\nname: go-template\nversion: 1.0.0\n"),
        ("templates/main.yaml", main),
        ("body", body),
    ];
    files.map(|(name, content)| (name.to_owned(), BASE64_STANDARD.encode(content))).into()
}
