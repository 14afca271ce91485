//! Guardrails: limits on what a tenant's objects may use, such as registries and host names. The
//! API server enforces them, and [`evaluate`] predicts its verdict without a cluster.
//!
//! Each file in [`blocks`] is one guardrail, whole: the block that users write, and its [`Rule`].
//! Every rule works the same way. It takes some values out of an object, such as its images, and
//! refuses each that the tenant's [`Setting`] does not admit and that the old object did not have.
//! So an update is judged only by what it changes, and scaling or deleting always works.
//!
//! A namespace's [`Exceptions`] let some values through for a time.
//!
//! A few rules are on [by default](blocks::BY_DEFAULT), because without them one tenant could harm
//! another.
//!
//! A rule's logic is written twice, in Rust for the evaluator and in CEL for the API server, and a
//! differential test holds the two together. Its message is written once, for both.
//!
//! The [`Rules`] of a namespace are stored in its annotations. They are data for a fixed set of
//! admission policies, and never part of an expression, so no user's text can become CEL. Only
//! the [`Reservations`] of all tenants are in a policy, as quoted strings.

pub mod blocks;
mod candidate;
pub(crate) mod cel;
mod classes;
mod cursor;
mod evaluate;
pub(crate) mod exceptions;
mod message;
mod request_time;
mod reservations;
mod rule;
mod rules;
mod target;

pub use self::candidate::ClusterDefaults;
pub use self::cursor::Unreadable;
pub use self::evaluate::{Violation, evaluate, evaluate_as};
pub use self::exceptions::{Excepted, Exceptions};
pub use self::reservations::{Holders, Reservations};
pub(crate) use self::rule::guardrails;
pub use self::rule::{
    Enforced, Enforcement, Guardrail, HoldsFor, RESERVATIONS, Rule, RuleSource, Setting,
};
pub use self::rules::{Rules, Writer};
pub use self::target::{JudgedKind, Target};
