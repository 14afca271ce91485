//! Standard output.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use tenancy_core::object::Object;

/// Prints `text`. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints `objects` as YAML documents.
pub fn print_objects(objects: &[Object]) -> Result<()> {
    objects
        .iter()
        .try_for_each(|it| print(&format!("---\n{}", serde_saphyr::to_string(it.body())?)))
}
