//! Installing a release, and staying compatible with earlier ones.

mod beside;
mod compatibility;
mod frozen;
mod install;
mod public_names;
mod upgrade;
