//! How a release gets to its users, and what every later one owes it.

mod compatibility;
mod frozen;
mod install;
