//! Prints the page as one HTML file.

use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::page::{Cell, Gauge, Page};

const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPT: &str = include_str!("../../templates/report.js");

/// It escapes every value but the two constants above.
#[derive(Template)]
#[template(path = "report.html", whitespace = "suppress")]
struct Html<'a> {
    page: &'a Page,
    /// Lets the browser run only those two, and load nothing.
    policy: String,
}

pub fn render(page: &Page) -> Result<String> {
    // A browser reads every line break as `\n` before it takes the digest, and Git on Windows writes `\r\n`.
    let [style, script] =
        [STYLE, SCRIPT].map(|it| BASE64_STANDARD.encode(Sha256::digest(it.replace("\r\n", "\n"))));
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         base-uri 'none'; form-action 'none'"
    );
    Ok(Html { page, policy }.render()? + "\n")
}
