//! Looks at the syntax tree of an expression, and adapts it to the evaluator.

use std::collections::BTreeSet;
use std::mem;

use kube_cel::cel::IdedExpr;
use kube_cel::cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};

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
    pub builds_an_object: bool,
}

impl Outline {
    pub fn of(tree: &mut IdedExpr) -> Self {
        let mut outline = Self::default();
        outline.visit(tree, 1);
        outline
    }

    fn visit(&mut self, node: &mut IdedExpr, depth: usize) {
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
            Expr::Call(CallExpr { func_name, args, .. }) if func_name == operators::OPT_SELECT => {
                if let [
                    operand,
                    IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. },
                ] = &args[..]
                {
                    self.reads.extend(name_of(operand).map(|it| format!("{it}.{}", field.inner())));
                }
            }
            // The parser leaves the macros that it does not know as calls, such as `all(k, v, …)`.
            Expr::Call(CallExpr { target: Some(_), args, .. }) => {
                let leading = args.iter().rev().skip(1);
                self.bound.extend(leading.filter_map(name_of).map(String::from));
            }
            Expr::Struct(_) => self.builds_an_object = true,
            _ => {}
        }
        for child in children(node) {
            self.visit(child, depth + 1);
        }
    }

    /// Something that it reads and that is not among `names`.
    pub fn undefined(&self, names: &[&str]) -> Option<&str> {
        let is_defined = |name: &&str| match name.split_once('.') {
            Some(("variables", _)) => names.contains(name),
            Some(_) => true,
            None => {
                *name == "variables"
                    || names.contains(name)
                    || self.bound.contains(*name)
                    || BUILT_IN.split_whitespace().any(|built_in| built_in == *name)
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

/// `node` with the same meaning, in the forms that the evaluator gets right.
///
/// In `cel` 0.13, `a.?b` fails if there is no `b`, and `a.b` is false if `a` is optional or no
/// mapping. The forms `a[?'b']` and `a['b']` work as in Kubernetes. It also lacks `dyn`.
pub fn portable(mut node: IdedExpr) -> IdedExpr {
    for child in children(&mut node) {
        *child = portable(mem::take(child));
    }
    let id = node.id;
    let call = |name: &str, target: Option<IdedExpr>, args| {
        let call = CallExpr { func_name: name.into(), target: target.map(Box::new), args };
        IdedExpr { id, expr: Expr::Call(call) }
    };
    match node.expr {
        Expr::Select(select) => {
            let key = Expr::Literal(LiteralValue::String(select.field.into()));
            let args = vec![*select.operand, IdedExpr { id, expr: key }];
            if select.test {
                call("hasValue", Some(call(operators::OPT_INDEX, None, args)), Vec::new())
            } else {
                call(operators::INDEX, None, args)
            }
        }
        Expr::Call(it) if it.func_name == operators::OPT_SELECT => {
            call(operators::OPT_INDEX, None, it.args)
        }
        Expr::Call(mut it) if it.func_name == "dyn" && it.args.len() == 1 => it.args.remove(0),
        expr => IdedExpr { id, expr },
    }
}

fn name_of(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Ident(name) => Some(name),
        _ => None,
    }
}

fn children(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    let entries = match &mut node.expr {
        Expr::Unspecified | Expr::Ident(_) | Expr::Literal(_) => return Vec::new(),
        Expr::Select(select) => return vec![&mut select.operand],
        Expr::List(list) => return list.elements.iter_mut().collect(),
        Expr::Call(call) => {
            return call.target.as_deref_mut().into_iter().chain(&mut call.args).collect();
        }
        Expr::Comprehension(comprehension) => {
            let it = &mut **comprehension;
            return vec![
                &mut it.iter_range,
                &mut it.accu_init,
                &mut it.loop_cond,
                &mut it.loop_step,
                &mut it.result,
            ];
        }
        Expr::Map(map) => &mut map.entries,
        Expr::Struct(object) => &mut object.entries,
    };
    let parts = entries.iter_mut().flat_map(|entry| match &mut entry.expr {
        EntryExpr::StructField(field) => vec![&mut field.value],
        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
    });
    parts.collect()
}
