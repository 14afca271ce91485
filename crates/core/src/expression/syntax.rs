//! Looks at the syntax tree of an expression.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};

use crate::pattern::Pattern;

/// The regular expressions that are literals, each compiled if it can be evaluated here.
pub type Patterns = BTreeMap<String, Option<Pattern>>;

/// The names of CEL's types, and those that Kubernetes' functions are grouped under.
const BUILT_IN: &str = "bool bytes double dyn google int list map null_type optional_type string \
    type uint base64 cel format ip lists math optional regex sets strings";

/// What an expression is made of.
#[derive(Default)]
pub struct Outline {
    /// Each name, alone and with the field that is read from it.
    pub reads: BTreeSet<String>,
    /// The names that its macros bind.
    bound: BTreeSet<String>,
    pub depth: usize,
    /// The literal arguments of `matches`.
    pub patterns: BTreeSet<String>,
}

impl Outline {
    pub fn new(tree: &IdedExpr) -> Self {
        let mut outline = Self::default();
        outline.visit(tree, 1);
        outline
    }

    fn visit(&mut self, node: &IdedExpr, depth: usize) {
        self.depth = self.depth.max(depth);
        match &node.expr {
            Expr::Ident(name) => self.reads.extend([name.clone()]),
            Expr::Select(select) => {
                self.reads
                    .extend(name_of(&select.operand).map(|it| format!("{it}.{}", select.field)));
            }
            Expr::Comprehension(comprehension) => {
                self.bound
                    .extend([&comprehension.iter_var, &comprehension.accu_var].map(Clone::clone));
            }
            Expr::Call(call) if Macro::is_unexpanded(call) => {
                let leading = call.args.iter().rev().skip(1);
                self.bound.extend(leading.filter_map(name_of).map(String::from));
            }
            Expr::Call(CallExpr { func_name, args, .. }) => {
                if let Some(Expr::Literal(LiteralValue::String(text))) =
                    args.last().map(|it| &it.expr)
                {
                    let text = text.inner();
                    match func_name.as_str() {
                        operators::OPT_SELECT => {
                            self.reads.extend(name_of(&args[0]).map(|it| format!("{it}.{text}")));
                        }
                        "matches" => self.patterns.extend([text.to_owned()]),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        for child in children(node) {
            self.visit(child, depth + 1);
        }
    }

    /// A name that the expression reads, and that is neither among `names` nor one of CEL's own.
    pub fn undefined(&self, names: &[&str]) -> Option<&str> {
        let is_defined = |name: &&str| match name.split_once('.') {
            Some(("variables", _)) => names.contains(name),
            Some(_) => true,
            None => {
                *name == "variables"
                    || names.contains(name)
                    || self.bound.contains(*name)
                    || is_built_in(name)
            }
        };
        self.reads.iter().map(String::as_str).find(|name| !is_defined(name))
    }
}

pub fn is_never_boolean(tree: &IdedExpr) -> bool {
    match &tree.expr {
        Expr::Literal(literal) => !matches!(literal, LiteralValue::Boolean(_)),
        Expr::List(_) | Expr::Map(_) => true,
        _ => false,
    }
}

fn is_built_in(name: &str) -> bool {
    BUILT_IN.split(' ').any(|built_in| built_in == name)
}

/// The whole name of the function in `call`, such as `sets.contains`, and its receiver if it has one.
/// `is_local` tells the variables of macros, which can have the name of a group, such as `ip`.
pub fn function_name(
    call: &CallExpr,
    is_local: impl Fn(&str) -> bool,
) -> (Cow<'_, str>, Option<&IdedExpr>) {
    let receiver = call.target.as_deref();
    let is_group = |name: &&str| is_built_in(name) && !is_local(name);
    match receiver.and_then(name_of).filter(is_group) {
        Some(group) => (format!("{group}.{}", call.func_name).into(), None),
        None => (call.func_name.as_str().into(), receiver),
    }
}

/// A macro that goes through a list or a map, with the parts that the user wrote.
pub enum Macro<'a> {
    All(&'a IdedExpr),
    Exists(&'a IdedExpr),
    ExistsOne(&'a IdedExpr),
    /// `map` or `filter`.
    Map {
        filter: Option<&'a IdedExpr>,
        element: &'a IdedExpr,
    },
}

impl<'a> Macro<'a> {
    /// The macro that the parser has expanded into `comprehension`.
    pub fn from_expansion(comprehension: &'a ComprehensionExpr) -> Option<Self> {
        let parts = |node: &'a IdedExpr| match &node.expr {
            Expr::Call(call) => Some((call.func_name.as_str(), &call.args[..])),
            _ => None,
        };
        let (filter, addition) = match parts(&comprehension.loop_step)? {
            (operators::LOGICAL_AND, [_, test]) => return Some(Self::All(test)),
            (operators::LOGICAL_OR, [_, test]) => return Some(Self::Exists(test)),
            (operators::CONDITIONAL, [test, addition, _]) => (Some(test), addition),
            _ => (None, &comprehension.loop_step),
        };
        match &parts(addition)?.1.last()?.expr {
            Expr::List(added) => Some(Self::Map { filter, element: added.elements.first()? }),
            _ => filter.map(Self::ExistsOne),
        }
    }

    /// Whether `call` is a macro that binds a name, and that the parser has left as it is.
    pub fn is_unexpanded(call: &CallExpr) -> bool {
        const MACROS: &str = "all bind exists existsOne exists_one optFlatMap optMap sortBy \
            transformList transformMap transformMapEntry";
        call.target.is_some() && MACROS.split(' ').any(|name| name == call.func_name)
    }
}

fn name_of(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Ident(name) => Some(name),
        _ => None,
    }
}

fn children(node: &IdedExpr) -> Vec<&IdedExpr> {
    let entries = match &node.expr {
        Expr::Unspecified | Expr::Ident(_) | Expr::Literal(_) => return Vec::new(),
        Expr::Select(select) => return vec![&select.operand],
        Expr::List(list) => return list.elements.iter().collect(),
        Expr::Call(call) => {
            return call.target.as_deref().into_iter().chain(&call.args).collect();
        }
        Expr::Comprehension(comprehension) => {
            let it = &**comprehension;
            return vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result];
        }
        Expr::Map(map) => &map.entries,
        Expr::Struct(object) => &object.entries,
    };
    let parts = entries.iter().flat_map(|entry| match &entry.expr {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
    });
    parts.collect()
}
