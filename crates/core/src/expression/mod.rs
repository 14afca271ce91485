//! A CEL expression that a user has written, checked and evaluated without a cluster.
//!
//! There is no type checker here, so the API server can still refuse an expression that parses. The
//! evaluator has only the forms that a differential test holds to the API server's verdicts. Any
//! other gives no verdict.

mod evaluate;
mod functions;
mod source;
mod syntax;
mod value;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use cel::IdedExpr;
use cel::parser::Parser;

pub use self::evaluate::MAX_STEPS;
use self::evaluate::{Evaluated, Evaluation, Stop};
pub use self::functions::FUNCTIONS;
use self::source::ForParser;
pub use self::source::wrapped;
use self::syntax::{Outline, Patterns};
pub use self::value::Bindings;
use self::value::Value;
use crate::problem::{Invalid, invalid};
use crate::words;

const MAX_BYTES: usize = 8 << 10;
/// The parser takes no more nested brackets, but needs seconds to find that out.
const MAX_NESTING: usize = 96;
/// The parser recurses through a dozen large frames for each level of nesting.
const PARSER_STACK: usize = 256 << 20;
/// The evaluator recurses too, on its caller's stack.
const MAX_DEPTH: usize = 32;

/// The values of the exceptions to a policy that are in force.
pub const EXCEPTED: &str = "variables.excepted";
/// What an expression can name. Of `variables`, these are the members.
const NAMES: [&str; 8] = [
    "object",
    "oldObject",
    "namespaceObject",
    "request",
    "authorizer",
    EXCEPTED,
    "variables.pod",
    "variables.tenant",
];

/// Why an expression has no verdict. It quotes no value of the object, which may be a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoVerdict {
    /// The expression fails on this object. If it does so in the API server too, the object is refused.
    #[error("{0}")]
    Fails(String),
    /// Only the API server can evaluate the expression.
    #[error("{0}")]
    Unsupported(String),
}

/// An expression that parses, and names nothing that is undefined.
#[derive(Clone)]
pub struct Expression {
    source: String,
    /// The syntax tree, or why the expression cannot be evaluated.
    tree: Result<Arc<IdedExpr>, &'static str>,
    patterns: Arc<Patterns>,
    /// The names that the expression reads, each with its first field too, such as `object.spec`.
    reads: BTreeSet<String>,
}

impl Expression {
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether the expression reads `name`, such as `object` or `variables.pod`.
    pub fn reads(&self, name: &str) -> bool {
        self.reads.contains(name)
    }

    /// Whether the expression looks at which kind of object it is judging.
    pub fn tests_the_kind(&self) -> bool {
        ["object.kind", "request.kind", "request.resource"].iter().any(|name| self.reads(name))
    }

    /// Whether the expression takes more than [`MAX_STEPS`] before it needs anything of the object.
    pub fn is_always_too_costly(&self) -> bool {
        matches!(self.evaluate(&Bindings::new([])), Err(Stop::TooCostly))
    }

    pub fn holds(&self, bindings: &Bindings) -> Result<bool, NoVerdict> {
        let fails = |cause: &str| NoVerdict::Fails(cause.to_owned());
        Err(match self.evaluate(bindings) {
            Ok(Value::Bool(holds)) => return Ok(holds),
            Ok(_) => fails("it gives neither true nor false"),
            Err(Stop::NoSuchKey(key)) if self.source.contains(&*key) => {
                fails(&format!("it reads {key:?}, which the object does not have"))
            }
            Err(Stop::NoSuchKey(_)) => fails("it reads a key that the object does not have"),
            Err(Stop::BadOperand) => fails("an operation in it fails on this object's values"),
            Err(Stop::TooCostly) => fails(&format!(
                "it takes more than {MAX_STEPS} steps, so the API server may give up on it too; \
                 nest fewer loops"
            )),
            Err(Stop::Unbound(name)) if name == "namespaceObject" => {
                fails("it reads `namespaceObject`, and the namespace is not known")
            }
            Err(Stop::Unbound(name) | Stop::UnknownFunction(name)) => NoVerdict::Unsupported(
                format!("`{name}` cannot be evaluated this way without the API server"),
            ),
            Err(Stop::Unknown(cause)) => NoVerdict::Unsupported(cause.to_owned()),
        })
    }

    fn evaluate(&self, bindings: &Bindings) -> Evaluated {
        let tree = self.tree.as_deref().map_err(|cause| Stop::Unknown(cause))?;
        Evaluation::new(bindings, &self.patterns).value(tree)
    }

    fn parse(source: &str) -> Result<Self, Invalid> {
        let ForParser { text, is_equivalent } = ForParser::new(source);
        let tree = match Parser::new().enable_optional_syntax(true).parse(&text) {
            Ok(tree) => tree,
            Err(errors) => {
                let Some(first) = errors.errors.first() else { invalid!("it is not valid CEL") };
                let (line, column) = first.pos;
                invalid!("it is not valid CEL at line {line}, column {column}: {}", first.msg)
            }
        };
        let outline = Outline::new(&tree);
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
        let tree = if outline.depth > MAX_DEPTH {
            Err("it is too deeply nested")
        } else if is_equivalent {
            Ok(Arc::new(tree))
        } else {
            Err("it has bytes, triple quotes, backticks, a needless escape or two minus signs")
        };
        let compiled = |text: String| (text.clone(), functions::compile(&text));
        let patterns = Arc::new(outline.patterns.into_iter().map(compiled).collect());
        Ok(Self { source: source.to_owned(), tree, patterns, reads: outline.reads })
    }
}

impl FromStr for Expression {
    type Err = Invalid;

    fn from_str(source: &str) -> Result<Self, Invalid> {
        if source.len() > MAX_BYTES {
            invalid!("it has {} bytes, and the most is {MAX_BYTES}; split the rule", source.len());
        }
        if source::nesting(source) > MAX_NESTING {
            invalid!("it has more than {MAX_NESTING} brackets open at once; close some sooner");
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
