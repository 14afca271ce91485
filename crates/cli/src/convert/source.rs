//! One MTO object, while its fields are moved into the arguments of a resource.
//!
//! A field that is converted is removed from the object. Whatever is left at the end has no
//! counterpart and is reported, so no field can be dropped silently.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tenancy_core::manifest::describe;
use tenancy_core::problem::{Path, PathStep, Problem};
use tenancy_core::schema::{Block, Schema};
use tenancy_core::words;
use tenancy_core::yaml::Document;

/// A warning or an error about one line of the input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub file: String,
    pub line: usize,
    pub text: String,
    /// Whether the HCL is invalid, or allows more than the input did, until this is fixed.
    pub is_error: bool,
}

pub struct Source<'a> {
    file: &'a str,
    document: &'a Document,
    /// The object's path in the document, which is not empty if the document is a list.
    place: &'a Path,
    /// The whole object, with every scalar as text.
    whole: &'a Value,
    /// The fields that have not been converted yet.
    remaining: Value,
    /// Each path that the conversion has looked for, and so knows to be a field of MTO's.
    known: BTreeSet<Path>,
    /// The resource's arguments so far.
    pub arguments: Value,
    /// The path of each argument, and the path of the field that it came from.
    origins: Vec<(Path, Path)>,
    pub notes: Vec<Note>,
    /// Whether it is an error to leave out the field at a path.
    pub is_a_loss: fn(&Path) -> bool,
}

pub fn path(dotted: &str) -> Path {
    Path::default().fields(dotted)
}

impl<'a> Source<'a> {
    pub fn new(file: &'a str, document: &'a Document, place: &'a Path, whole: &'a Value) -> Self {
        let mut source = Self {
            file,
            document,
            place,
            whole,
            remaining: whole.clone(),
            known: BTreeSet::new(),
            arguments: json!({}),
            origins: Vec::new(),
            notes: Vec::new(),
            is_a_loss: |_| false,
        };
        // Drop what the API server or kubectl has added: it is not configuration.
        for field in ["apiVersion", "kind", "status"] {
            source.take(&path(field));
        }
        for field in [
            "namespace",
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "managedFields",
            "selfLink",
            "finalizers",
        ] {
            source.take(&path("metadata").fields(field));
        }
        source.take(
            &path("metadata.annotations")
                .join(PathStep::Key("kubectl.kubernetes.io/last-applied-configuration".into())),
        );
        source
    }

    /// The value at `from`, whether or not it has been taken.
    pub fn get(&self, from: &Path) -> &'a Value {
        from.0.iter().fold(self.whole, |value, step| match step {
            PathStep::Index(index) => &value[index],
            PathStep::Field(key) | PathStep::Key(key) => &value[key],
        })
    }

    /// The path of each element of the list at `from`.
    pub fn each(&mut self, from: &Path) -> Vec<Path> {
        self.mark_known(from);
        (0..self.get(from).as_array().map_or(0, Vec::len))
            .map(|index| from.join(PathStep::Index(index)))
            .collect()
    }

    fn mark_known(&mut self, Path(steps): &Path) {
        self.known.extend((1..=steps.len()).map(|length| Path(steps[..length].to_vec())));
    }

    pub fn take(&mut self, from: &Path) -> Value {
        self.mark_known(from);
        let found = from.0.iter().try_fold(&mut self.remaining, |value, step| match step {
            PathStep::Index(index) => value.get_mut(index),
            PathStep::Field(key) | PathStep::Key(key) => value.get_mut(key),
        });
        found.map(Value::take).unwrap_or_default()
    }

    /// Takes the parts of the value at `from` that `schema` has, and gives them their argument
    /// names.
    pub fn take_as(&mut self, from: &Path, schema: &Schema) -> Value {
        match (schema, self.get(from)) {
            (Schema::Block(block), Value::Object(_)) => {
                let fields = block.fields.iter().map(|field| {
                    (field.name, self.take_as(&from.fields(&field.key), &field.schema))
                });
                fields.filter(|(_, value)| !value.is_null()).collect()
            }
            (Schema::List(element), Value::Array(_)) if element.is_block() => {
                self.each(from).iter().map(|item_path| self.take_as(item_path, element)).collect()
            }
            (Schema::List(_) | Schema::Set(_), Value::Object(entries)) if entries.is_empty() => {
                Value::Null
            }
            // Take a value of the wrong type too: validating the resource reports it.
            _ => self.take(from),
        }
    }

    /// Moves the field `from` to the argument `to` of `block`, unless that argument is already set.
    pub fn carry(&mut self, block: &Block, from: &str, to: &str) {
        self.mark_known(&path(from));
        if to.split('.').fold(&self.arguments, |value, key| &value[key]).is_null() {
            let value = self.take_as(&path(from), schema_at(block, to));
            self.set(to, value, &path(from));
        }
    }

    /// Sets the argument `to`, and remembers that it came from the field `from`.
    pub fn set(&mut self, to: &str, value: impl Into<Value>, from: &Path) {
        let value = value.into();
        if !value.is_null()
            && let Some(slot) = to.split('.').try_fold(&mut self.arguments, slot)
        {
            *slot = value;
            self.origins.push((path(to), from.clone()));
        }
    }

    /// Takes a list of `name` and `value` pairs as a mapping.
    pub fn take_parameters(&mut self, from: &Path) -> Map<String, Value> {
        let places = self.each(from);
        let pair = |at: Path| {
            let name = self.get(&at.fields("name")).as_str()?.to_owned();
            self.take(&at.fields("name"));
            Some((name, self.take(&at.fields("value")))).filter(|(_, value)| !value.is_null())
        };
        places.into_iter().filter_map(pair).collect()
    }

    pub fn line(&self, at: &Path) -> usize {
        self.document.line(&self.place.concat(at))
    }

    pub fn note_at(&self, at: &Path, text: &str) -> Note {
        let parts = [describe(self.whole), at.to_string(), text.to_owned()];
        let text = words::join(parts.iter().filter(|part| !part.is_empty()), ": ");
        Note { file: self.file.to_owned(), line: self.line(at), text, is_error: false }
    }

    pub fn note(&mut self, at: &Path, text: &str) {
        self.notes.push(self.note_at(at, text));
    }

    /// The path of the field that the argument at `to` came from, as closely as it is known.
    pub fn origin(&self, to: &Path) -> Path {
        let origin = self
            .origins
            .iter()
            .filter(|(argument, _)| to.0.starts_with(&argument.0))
            .max_by_key(|(argument, _)| argument.0.len());
        origin.map_or_else(Path::default, |(argument, from)| {
            let within_argument = Path(to.0[argument.0.len()..].to_vec());
            from.concat(&within_argument)
        })
    }

    /// Reports a `problem` of the resource at the line that it came from.
    pub fn report(&mut self, problem: &Problem) {
        let note = self.note_at(&Path::default(), &problem.to_string());
        self.notes.push(Note {
            line: self.line(&self.origin(&problem.path)),
            is_error: problem.is_error(),
            ..note
        });
    }

    pub fn error(&mut self, at: &Path, text: &str) {
        self.notes.push(Note { is_error: true, ..self.note_at(at, text) });
    }

    /// Reports every field that has not been taken. A misspelt field is an error, because dropping
    /// a rule or a selector would allow what it was meant to restrict.
    pub fn report_remaining(&mut self) {
        let mut places = Vec::new();
        self.find_unconverted(&self.remaining, &Path::default(), &mut places);
        for place in places {
            match self.intended_field(&place) {
                Some(intended) => {
                    self.error(&place, &format!("no such field; did you mean {intended:?}?"));
                }
                None if place == super::path("spec") && !self.remaining["spec"].is_object() => {
                    self.error(&place, "expected a map of fields");
                }
                None if (self.is_a_loss)(&place) => {
                    self.error(
                        &place,
                        "this has no counterpart, so a restriction or an owner is lost",
                    );
                }
                None => self.note(&place, "this has no counterpart, and is left out"),
            }
        }
    }

    /// Finds the outermost paths that still have a value, and below which no field was looked for.
    fn find_unconverted(&self, remaining: &Value, at: &Path, found: &mut Vec<Path>) {
        let was_entered = self.known_in(at).next().is_some();
        match remaining {
            _ if is_blank(remaining) => {}
            Value::Object(fields) if was_entered => {
                for (key, child) in fields {
                    self.find_unconverted(child, &at.join(PathStep::Field(key.clone())), found);
                }
            }
            Value::Array(items) if self.get(at) != remaining => {
                for (index, item) in items.iter().enumerate() {
                    self.find_unconverted(item, &at.join(PathStep::Index(index)), found);
                }
            }
            _ => found.push(at.clone()),
        }
    }

    /// The known field of which the field at `place` is a misspelling.
    fn intended_field(&self, place: &Path) -> Option<String> {
        let (PathStep::Field(key), parent) = place.0.split_last()? else { return None };
        let parent = Path(parent.to_vec());
        words::closest(key, self.known_in(&parent)).filter(|name| name != key).map(String::from)
    }

    /// The names of the known fields directly in `parent`.
    fn known_in<'s>(&'s self, parent: &'s Path) -> impl Iterator<Item = &'s str> {
        let below =
            self.known.range(parent..).map_while(|known| known.0.strip_prefix(&parent.0[..]));
        below.filter_map(|steps| match steps {
            [PathStep::Field(name) | PathStep::Key(name)] => Some(name.as_str()),
            _ => None,
        })
    }
}

/// The entry `key` of `parent`, created if it is missing. `None` if `parent` is not a mapping.
pub fn slot<'v>(parent: &'v mut Value, key: &str) -> Option<&'v mut Value> {
    if parent.is_null() {
        *parent = json!({});
    }
    parent.as_object_mut().map(|fields| fields.entry(key).or_insert(Value::Null))
}

pub fn schema_at<'b>(block: &'b Block, dotted: &str) -> &'b Schema {
    let (first, rest) = dotted.split_once('.').unwrap_or((dotted, ""));
    let schema = &block.field(first).expect("the tables name real arguments").schema;
    schema.block().filter(|_| !rest.is_empty()).map_or(schema, |inner| schema_at(inner, rest))
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}
