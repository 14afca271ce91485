//! Finds, removes and compares the fields of an object by path, such as `spec.containers[*].image`.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::problem::{Invalid, Path, PathStep, invalid};

/// One step: a name after a dot, a quoted key, or an index.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:\.([^.\[\]"\s]+)|\["([^"]+)"\]|\[([0-9]{1,9}|\*)\])"#)
        .expect("a constant pattern")
});

/// An entry of `ignore_fields`: a path that may contain `[*]`, optionally for one kind only. It
/// covers everything below the fields that it matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldPattern {
    kind: Option<String>,
    /// `None` is `[*]`, which matches every element of a list.
    steps: Vec<Option<PathStep>>,
}

impl FromStr for FieldPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let prefixed = text
            .split_once(':')
            .filter(|(kind, _)| kind.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let (kind, path) =
            prefixed.map_or((None, text), |(kind, path)| (Some(kind.to_owned()), path));
        let path = format!(".{}", path.trim_start_matches('.'));
        let mut steps = Vec::new();
        let mut rest = path.as_str();
        while let Some(found) = STEP.captures(rest) {
            steps.push(match found.get(1).or_else(|| found.get(2)) {
                Some(name) => Some(PathStep::Field(name.as_str().to_owned())),
                None => found[3].parse().ok().map(PathStep::Index),
            });
            rest = &rest[found[0].len()..];
        }
        if !rest.is_empty() {
            invalid!(
                "{text:?} is not a path such as spec.replicas, Deployment:spec.ports[*].name or \
                 data[\"ca.crt\"]"
            );
        }
        Ok(Self { kind, steps })
    }
}

crate::decode_by_parsing!(FieldPattern);

impl FieldPattern {
    /// The paths that the pattern matches in either of `objects`, which are of the same kind.
    pub fn paths(&self, objects: [&Value; 2]) -> Vec<Path> {
        if self.kind.as_ref().is_some_and(|kind| objects[0]["kind"] != **kind) {
            return Vec::new();
        }
        self.steps.iter().fold(vec![Path::default()], |paths, step| {
            let children = |path: &Path| -> Vec<Path> {
                if let Some(step) = step {
                    return vec![path.join(step.clone())];
                }
                let lists = objects.iter().filter_map(|object| at(object, &path.0)?.as_array());
                let longest = lists.map(Vec::len).max().unwrap_or(0);
                (0..longest).map(|index| path.join(PathStep::Index(index))).collect()
            };
            paths.iter().flat_map(children).collect()
        })
    }
}

pub fn at<'a>(value: &'a Value, steps: &[PathStep]) -> Option<&'a Value> {
    steps.iter().try_fold(value, |parent, step| match step {
        PathStep::Field(key) | PathStep::Key(key) => parent.get(key),
        PathStep::Index(index) => parent.get(index),
    })
}

pub fn at_mut<'a>(value: &'a mut Value, steps: &[PathStep]) -> Option<&'a mut Value> {
    steps.iter().try_fold(value, |parent, step| match step {
        PathStep::Field(key) | PathStep::Key(key) => parent.get_mut(key),
        PathStep::Index(index) => parent.get_mut(index),
    })
}

pub fn remove(value: &mut Value, Path(steps): &Path) {
    let Some((last, parents)) = steps.split_last() else { return };
    match (at_mut(value, parents), last) {
        (Some(Value::Object(entries)), PathStep::Field(key) | PathStep::Key(key)) => {
            drop(entries.remove(key));
        }
        (Some(Value::Array(elements)), PathStep::Index(index)) if *index < elements.len() => {
            drop(elements.remove(*index));
        }
        _ => {}
    }
}

/// Makes the fields of `desired` at `paths` as they are in `live`.
pub fn copy_from_live(desired: &mut Value, live: &Value, paths: &[Path]) {
    for path in paths.iter().rev() {
        match (at_mut(desired, &path.0), at(live, &path.0)) {
            (Some(desired_field), Some(live_field)) => live_field.clone_into(desired_field),
            (Some(_), None) => remove(desired, path),
            (None, _) => {}
        }
    }
}

/// The paths at which two renderings of one object differ.
pub fn differing(left: &Value, right: &Value) -> Vec<Path> {
    fn walk(left: &Value, right: &Value, path: &Path, found: &mut Vec<Path>) {
        match (left, right) {
            _ if left == right => {}
            (Value::Object(entries), Value::Object(_)) => {
                for (key, value) in entries {
                    walk(value, &right[key], &path.join(PathStep::Field(key.clone())), found);
                }
            }
            (Value::Array(lefts), Value::Array(rights)) if lefts.len() == rights.len() => {
                for (index, (left, right)) in lefts.iter().zip(rights).enumerate() {
                    walk(left, right, &path.join(PathStep::Index(index)), found);
                }
            }
            _ => found.push(path.clone()),
        }
    }
    let mut found = Vec::new();
    walk(left, right, &Path::default(), &mut found);
    found
}
