//! A CEL expression that a user has written, checked and evaluated without a cluster.
//!
//! `kube-cel` has most of Kubernetes' functions, but no type checker. So what passes here can still
//! be refused by the API server, and what cannot be evaluated here says nothing about its verdict.

mod bindings;
mod syntax;

use std::collections::BTreeSet;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::Arc;

use kube_cel::cel::parser::Parser;
use kube_cel::cel::{ExecutionError, IdedExpr, Value};

pub use self::bindings::Bindings;
use self::syntax::Outline;
use crate::problem::{Invalid, invalid};
use crate::words;

const MAX_BYTES: usize = 8 << 10;
/// The parser recurses through a dozen large frames for each level of nesting.
const PARSER_STACK: usize = 256 << 20;
/// The evaluator recurses too, on its caller's stack.
const MAX_DEPTH: usize = 32;

/// What an expression can name. Of `variables`, these are the members.
const NAMES: [&str; 7] = [
    "object",
    "oldObject",
    "namespaceObject",
    "request",
    "authorizer",
    "variables.pod",
    "variables.tenant",
];

/// Why an expression has no verdict. It quotes no value of the object, which may be a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoVerdict {
    /// It fails on this object. If it does so in the API server too, the object is refused.
    #[error("{0}")]
    Fails(String),
    /// Only the API server can evaluate it.
    #[error("{0}")]
    Unsupported(String),
}

/// An expression that parses, and names nothing that is undefined.
#[derive(Clone)]
pub struct Expression {
    source: String,
    /// None if it is beyond the evaluator.
    tree: Option<Arc<IdedExpr>>,
    /// The names that it reads, each with its first field too, such as `object.spec`.
    reads: BTreeSet<String>,
}

impl Expression {
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether it reads `name`, such as `object` or `variables.pod`.
    pub fn reads(&self, name: &str) -> bool {
        self.reads.contains(name)
    }

    /// Whether it looks at which kind of object it is judging.
    pub fn tests_the_kind(&self) -> bool {
        ["object.kind", "request.kind", "request.resource"].iter().any(|name| self.reads(name))
    }

    pub fn holds(&self, bindings: &Bindings) -> Result<bool, NoVerdict> {
        let unsupported = |cause: &str| NoVerdict::Unsupported(cause.to_owned());
        let fails = |cause: &str| Err(NoVerdict::Fails(cause.to_owned()));
        let tree = (self.tree.as_ref())
            .ok_or_else(|| unsupported("it is too deeply nested, or builds an object"))?;
        // Some of the evaluator's arithmetic overflows, as on a quantity of 1e40.
        let evaluated = catch_unwind(AssertUnwindSafe(|| bindings.context().resolve(tree)));
        match evaluated.map_err(|_| unsupported("a number in it is too large to evaluate"))? {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => fails("it gives neither true nor false"),
            Err(ExecutionError::NoSuchKey(key)) if self.source.contains(key.as_str()) => {
                fails(&format!("it reads {key:?}, which the object does not have"))
            }
            Err(ExecutionError::NoSuchKey(_)) => {
                fails("it reads a key that the object does not have")
            }
            Err(ExecutionError::UndeclaredReference(name)) if *name == "namespaceObject" => {
                fails("it reads `namespaceObject`, and the namespace is not known")
            }
            Err(ExecutionError::UndeclaredReference(name)) => Err(unsupported(&format!(
                "`{name}` cannot be evaluated this way without the API server"
            ))),
            Err(_) => fails("an operation in it fails on this object's values"),
        }
    }

    fn parse(source: &str) -> Result<Self, Invalid> {
        let mut tree = match Parser::new().enable_optional_syntax(true).parse(source) {
            Ok(tree) => tree,
            Err(errors) => {
                let Some(first) = errors.errors.first() else { invalid!("it is not valid CEL") };
                let (line, column) = first.pos;
                invalid!("it is not valid CEL at line {line}, column {column}: {}", first.msg)
            }
        };
        let outline = Outline::of(&mut tree);
        if let Some(name) = outline.undefined(&NAMES) {
            let hint = match words::did_you_mean(name, NAMES) {
                hint if hint.is_empty() => format!("; it can read {}", words::list(NAMES)),
                hint => hint,
            };
            invalid!("there is no `{name}`{hint}");
        }
        if syntax::is_never_boolean(&tree) {
            invalid!("it must give true or false; compare the value with something");
        }
        let is_within_reach = outline.depth <= MAX_DEPTH && !outline.builds_an_object;
        let tree = is_within_reach.then(|| Arc::new(syntax::portable(tree)));
        Ok(Self { source: source.to_owned(), tree, reads: outline.reads })
    }
}

impl FromStr for Expression {
    type Err = Invalid;

    fn from_str(source: &str) -> Result<Self, Invalid> {
        if source.len() > MAX_BYTES {
            invalid!("it has {} bytes, and the most is {MAX_BYTES}; split the rule", source.len());
        }
        // The parser can also panic on some malformed input, which then ends only its thread.
        let parsed = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(PARSER_STACK);
            thread.spawn_scoped(scope, || Self::parse(source)).map(|parser| parser.join().ok())
        });
        match parsed {
            Ok(Some(outcome)) => outcome,
            Ok(None) => invalid!("it is not valid CEL"),
            Err(error) => invalid!("it cannot be parsed without a thread: {error}"),
        }
    }
}

crate::decode_by_parsing!(Expression);

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Expression {}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
