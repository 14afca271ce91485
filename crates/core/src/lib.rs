//! Everything that the provider decides, with no I/O and no clock.
//!
//! [`assess`] asks a [`source`] for a tenant's records and live objects, and gives a `ChangeSet`. A
//! refresh shows that as [drift](report::drift), a plan warns of its [`impact`], and `tenancy-cluster` executes it.
//!
//! | To learn | Read |
//! |---|---|
//! | What a user can write | [`model`]. Each argument is declared once, with the macros of [`schema`] |
//! | What the cluster and the state store | [`record`], [`private_state`], [`keys`] |
//! | What a pod, a quota or a NetworkPolicy says | [`k8s`], [`traffic`] |
//! | What holds in one namespace | [`resolve`] |
//! | Which objects that takes | [`render`], [`template`], [`argocd`], [`kinds`] |
//! | Whose a namespace is | [`ownership`] |
//! | What changes, and what is deleted | [`diff`] |
//! | How a budget follows use | [`pool`] |
//! | When a namespace sleeps | [`hibernation`], [`schedule`] |
//! | What each tenant has cost | [`metering`], [`ledger`] |
//! | What the API server enforces | [`guardrail`], [`policy`], [`boundary`], [`install`] |
//! | What it will say to an object | [`admission`] |
//! | What a plan and the commands tell | [`dry_run`], [`impact`], [`report`] |
//!
//! A *document* is a resource's arguments as JSON, under their Terraform names. The model is read
//! from a document, whether that comes from HCL, from a record or from a YAML file.

pub mod accounts;
pub mod admission;
pub mod argocd;
pub mod assess;
pub mod boundary;
pub mod budget;
pub mod compare;
pub mod diff;
pub mod disclosure;
pub mod dry_run;
pub mod error;
pub mod expression;
pub mod field_path;
pub mod free_text;
pub mod guardrail;
pub mod hibernation;
pub mod impact;
pub mod install;
pub mod k8s;
pub mod keys;
pub mod kinds;
pub mod ledger;
pub mod manifest;
pub mod metering;
pub mod model;
pub mod names;
pub mod object;
pub mod ownership;
pub mod pattern;
pub mod policy;
pub mod pool;
pub mod private_state;
pub mod problem;
pub mod quantity;
pub mod rbac;
pub mod reconciler;
pub mod record;
pub mod refusal;
pub mod render;
pub mod report;
pub mod resolve;
pub mod revision;
pub mod schedule;
pub mod schema;
pub mod size;
pub mod source;
pub mod tasks;
pub mod team_file;
pub mod template;
pub mod time;
pub mod traffic;
pub mod verify;
pub mod warning;
pub mod words;
pub mod write_only;
pub mod yaml;
