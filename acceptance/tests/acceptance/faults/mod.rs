//! What happens when requests fail, replies are lost, processes die, and runs overlap.

mod add_ons;
mod concurrency;
mod requests;
mod sweep;

pub use requests::when;
