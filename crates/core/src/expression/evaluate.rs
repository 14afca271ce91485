//! Evaluates the syntax tree of an expression, in a limited number of steps.
//!
//! The evaluator of the `cel` crate has no such limit, and differs from Kubernetes' in optional
//! values, in equality and in which errors count. So only its parser is used.

use std::collections::BTreeMap;
use std::sync::Arc;

use cel::IdedExpr;
use cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, operators as op,
};

use super::syntax::{Macro, Patterns, function_name};
use super::value::{Bindings, Order, Value};

/// The most steps for one expression and one object. A step is about one unit of the API server's
/// own cost, of which it allows 1,000,000, so a rule that ends here also ends there.
pub const MAX_STEPS: usize = 250_000;
/// What the API server charges for a new list and a new map.
const NEW_LIST: usize = 10;
const NEW_MAP: usize = 30;

pub type Evaluated = Result<Value, Stop>;

/// Why a part of an expression has no value.
pub enum Stop {
    NoSuchKey(Arc<str>),
    /// An operator or a function does not take these values.
    BadOperand,
    /// The value of this name is not given.
    Unbound(String),
    /// Only the API server can tell the value, for this reason.
    Unknown(&'static str),
    UnknownFunction(String),
    TooCostly,
}

impl Stop {
    pub const RANDOM_ORDER: Self = Self::Unknown("it depends on the order of a map's keys");
    const NOT_AN_INT: Self = Self::Unknown("it has a number that is not an `int`");

    /// Whether the other side of `&&` or `||` cannot make up for it. That is so if the API server
    /// might run out of its budget here.
    fn is_final(&self) -> bool {
        match self {
            Self::Unbound(name) => name == "authorizer",
            _ => matches!(self, Self::UnknownFunction(_) | Self::TooCostly),
        }
    }
}

impl Value {
    /// The value, if the API server is certain to have it too.
    pub fn known(&self) -> Result<&Self, Stop> {
        match self {
            Self::MaybeDropped(_) => {
                Err(Stop::Unknown("it reads an empty field, which the API server may drop"))
            }
            Self::Fraction => Err(Stop::NOT_AN_INT),
            _ => Ok(self),
        }
    }
}

/// One evaluation of one expression.
pub struct Evaluation<'a> {
    bindings: &'a Bindings,
    pub patterns: &'a Patterns,
    /// The variables of the macros that are running, with the innermost last.
    locals: Vec<(&'a str, Value)>,
    steps_left: usize,
}

impl<'a> Evaluation<'a> {
    pub fn new(bindings: &'a Bindings, patterns: &'a Patterns) -> Self {
        Self { bindings, patterns, locals: Vec::new(), steps_left: MAX_STEPS }
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Stop::TooCostly)?;
        Ok(())
    }

    pub fn value(&mut self, node: &'a IdedExpr) -> Evaluated {
        self.spend(1)?;
        let value = match &node.expr {
            Expr::Literal(literal) => from_literal(literal),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => {
                let parent = self.value(&select.operand)?;
                let field = self.member(&parent, &Value::text(&select.field), select.test)?;
                if select.test { self.apply("hasValue", &[field]) } else { Ok(field) }
            }
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::Struct(_) | Expr::Unspecified => Err(Stop::Unknown("it builds an object")),
        }?;
        self.spend(value.known()?.cost() - 1)?;
        Ok(value)
    }

    fn truth(&mut self, node: &'a IdedExpr) -> Result<bool, Stop> {
        match self.value(node)? {
            Value::Bool(flag) => Ok(flag),
            _ => Err(Stop::BadOperand),
        }
    }

    fn variable(&self, name: &str) -> Evaluated {
        let local = self.locals.iter().rfind(|(it, _)| *it == name).map(|(_, value)| value);
        let value = local.or_else(|| self.bindings.get(name));
        value.cloned().ok_or_else(|| Stop::Unbound(name.to_owned()))
    }

    /// The field or element `key` of `parent`. It is optional if that is asked for, or `parent` is.
    fn member(&mut self, parent: &Value, key: &Value, is_optional: bool) -> Evaluated {
        let found = match (parent, key) {
            (Value::Optional(None), Value::Text(_) | Value::Int(_)) => return Ok(parent.clone()),
            (Value::Optional(Some(inner)), _) => return self.member(inner, key, true),
            // What an empty field lacks is absent whether the field is dropped or not.
            (Value::MaybeDropped(inner), _) => return self.member(inner, key, is_optional),
            (Value::Null, Value::Text(_)) if is_optional => None,
            (Value::Map(entries), Value::Text(key)) => entries.get(key),
            (Value::List(_, Order::Random), _) => return Err(Stop::RANDOM_ORDER),
            (Value::List(elements, _), Value::Int(index)) => {
                usize::try_from(*index).ok().and_then(|index| elements.get(index))
            }
            _ => return Err(Stop::BadOperand),
        };
        self.spend(1)?;
        match (found, key) {
            _ if is_optional => Ok(Value::optional(found.cloned())),
            (Some(value), _) => Ok(value.clone()),
            (None, Value::Text(key)) => Err(Stop::NoSuchKey(key.clone())),
            (None, _) => Err(Stop::BadOperand),
        }
    }

    pub fn keys(&mut self, entries: &BTreeMap<Arc<str>, Value>) -> Result<Vec<Value>, Stop> {
        self.spend(entries.len())?;
        entries.iter().map(|(key, value)| value.known().map(|_| Value::Text(key.clone()))).collect()
    }

    fn list(&mut self, list: &'a ListExpr) -> Evaluated {
        self.spend(NEW_LIST)?;
        let mut elements = Vec::new();
        for (index, node) in list.elements.iter().enumerate() {
            match (self.value(node)?, list.optional_indices.contains(&index)) {
                (value, false) => elements.push(value),
                (Value::Optional(None), true) => {}
                (Value::Optional(Some(value)), true) => elements.push(value.known()?.clone()),
                (_, true) => return Err(Stop::BadOperand),
            }
        }
        Ok(Value::list(elements))
    }

    fn map(&mut self, map: &'a MapExpr) -> Evaluated {
        const NOT_PLAIN: Stop = Stop::Unknown("it has a map whose keys are not distinct strings");
        self.spend(NEW_MAP)?;
        let mut entries = BTreeMap::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { return Err(NOT_PLAIN) };
            let Value::Text(key) = self.value(&entry.key)? else { return Err(NOT_PLAIN) };
            if entry.optional || entries.insert(key, self.value(&entry.value)?).is_some() {
                return Err(NOT_PLAIN);
            }
        }
        Ok(Value::Map(entries.into()))
    }

    fn call(&mut self, call: &'a CallExpr) -> Evaluated {
        let (name, receiver) =
            function_name(call, |name| self.locals.iter().any(|(it, _)| *it == name));
        let operands: Vec<_> = receiver.into_iter().chain(&call.args).collect();
        match (&*name, &operands[..]) {
            (op::LOGICAL_AND, _) => self.until(false, operands, Self::truth),
            (op::LOGICAL_OR, _) => self.until(true, operands, Self::truth),
            (op::CONDITIONAL, [condition, then, otherwise]) => {
                let branch = if self.truth(condition)? { then } else { otherwise };
                self.value(branch)
            }
            (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, [parent, key]) => {
                let (parent, key) = (self.value(parent)?, self.value(key)?);
                self.member(&parent, &key, name != op::INDEX)
            }
            ("or" | "orValue", [optional, default]) => self.or(optional, default, name == "or"),
            // A macro that the parser does not know, such as `all(k, v, …)`, is left as a call.
            (_, [receiver, ..]) if Macro::is_unexpanded(call) => {
                self.value(receiver)?;
                Err(Stop::UnknownFunction(name.into_owned()))
            }
            _ => {
                let arguments = operands.iter().map(|operand| self.value(operand));
                let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
                self.apply(&name, &arguments)
            }
        }
    }

    /// `optional.or(default)` if `stays_optional`, and otherwise `optional.orValue(default)`.
    fn or(
        &mut self,
        optional: &'a IdedExpr,
        default: &'a IdedExpr,
        stays_optional: bool,
    ) -> Evaluated {
        let Value::Optional(value) = self.value(optional)? else { return Err(Stop::BadOperand) };
        let Some(value) = value else { return self.value(default) };
        match &*value {
            _ if stays_optional => value.known().map(|_| Value::Optional(Some(value.clone()))),
            // If the default is as empty as the field, it does not matter which of them counts.
            Value::MaybeDropped(empty) => {
                let default = self.value(default)?;
                Ok(if self.equals(empty, &default)? { default } else { Value::clone(&value) })
            }
            value => Ok(value.clone()),
        }
    }

    /// Returns `decisive` if `test` does for any of `items`, even if it fails on others. That is how
    /// `&&`, `||`, `all` and `exists` treat errors.
    fn until<T>(
        &mut self,
        decisive: bool,
        items: Vec<T>,
        mut test: impl FnMut(&mut Self, T) -> Result<bool, Stop>,
    ) -> Evaluated {
        let mut first_stop = None;
        for item in items {
            match test(self, item) {
                Ok(flag) if flag == decisive => return Ok(Value::Bool(decisive)),
                Ok(_) => {}
                Err(stop) if stop.is_final() => return Err(stop),
                Err(stop) => first_stop = first_stop.or(Some(stop)),
            }
        }
        first_stop.map_or(Ok(Value::Bool(!decisive)), Err)
    }

    fn comprehension(&mut self, comprehension: &'a ComprehensionExpr) -> Evaluated {
        let (items, order) = match self.value(&comprehension.iter_range)? {
            Value::List(elements, order) => (elements.to_vec(), order),
            Value::Map(entries) => (self.keys(&entries)?, Order::Random),
            _ => return Err(Stop::BadOperand),
        };
        let with = |this: &mut Self, item: &Value, node: &'a IdedExpr| {
            this.spend(3)?;
            this.locals.push((&comprehension.iter_var, item.clone()));
            let value = this.value(node);
            this.locals.pop();
            value
        };
        let holds = |this: &mut Self, item: &Value, node| match with(this, item, node)? {
            Value::Bool(flag) => Ok(flag),
            _ => Err(Stop::BadOperand),
        };
        match Macro::from_expansion(comprehension).ok_or(Stop::BadOperand)? {
            Macro::All(test) => self.until(false, items, |this, item| holds(this, &item, test)),
            Macro::Exists(test) => self.until(true, items, |this, item| holds(this, &item, test)),
            Macro::ExistsOne(test) => {
                let found = items.iter().map(|item| holds(self, item, test).map(usize::from));
                Ok(Value::Bool(found.sum::<Result<usize, _>>()? == 1))
            }
            Macro::Map { filter, element } => {
                let mut elements = Vec::new();
                for item in &items {
                    if filter.map_or(Ok(true), |test| holds(self, item, test))? {
                        self.spend(NEW_LIST)?;
                        elements.push(with(self, item, element)?);
                    }
                }
                let order = if elements.len() > 1 { order } else { Order::Fixed };
                Ok(Value::List(elements.into(), order))
            }
        }
    }
}

fn from_literal(literal: &LiteralValue) -> Evaluated {
    match literal {
        LiteralValue::Null => Ok(Value::Null),
        LiteralValue::Boolean(flag) => Ok(Value::Bool(*flag.inner())),
        LiteralValue::Int(number) => Ok(Value::Int(*number.inner())),
        LiteralValue::String(text) => Ok(Value::text(text.inner())),
        LiteralValue::Double(_) | LiteralValue::UInt(_) | LiteralValue::Bytes(_) => {
            Err(Stop::NOT_AN_INT)
        }
    }
}
