//! The flag `--at`, which moves the time by which a command judges.

use tenancy_core::problem::Invalid;
use tenancy_core::time::{Deadline, Timestamp};

#[derive(clap::Args)]
pub struct Clock {
    /// Judge as at this time, such as 2027-01-31T18:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        self.at.unwrap_or_else(Timestamp::now)
    }
}

fn time(text: &str) -> Result<Timestamp, Invalid> {
    text.parse().map(|Deadline(time)| time)
}
