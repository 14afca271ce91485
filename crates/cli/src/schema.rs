//! `tenancy schema`: the JSON Schema of a team's file.

use std::process::ExitCode;

use anyhow::Result;
use tenancy_core::team_file::{Options, Reader};

const EXAMPLES: &str = "\
To have an editor check a file as it is typed, start the file with:
  # yaml-language-server: $schema=../team.schema.json

Examples:
  tenancy schema > team.schema.json
  tenancy schema --only access_control,namespaces.with_tenant_prefix";

/// Print the JSON Schema of a team's file, as `decode_tenant` reads it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Schema {
    /// Allow only these arguments, as the option `only` does; repeatable
    #[arg(long, value_name = "ARGUMENT", value_delimiter = ',')]
    only: Option<Vec<String>>,
}

impl Schema {
    pub fn run(self) -> Result<ExitCode> {
        let only = self.only.map(FromIterator::from_iter);
        let reader = Reader::new(Options { only, ..Options::default() })?;
        crate::output::print(&format!("{:#}\n", reader.json_schema()))?;
        Ok(ExitCode::SUCCESS)
    }
}
