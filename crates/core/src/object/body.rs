//! The JSON of an [`Object`](super::Object).
//!
//! A tenant's RoleBindings name the same members in each of its namespaces, and with sandboxes it
//! has a namespace for each member. So equal long lists of subjects are held once, or memory would
//! grow with the square of the members.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use serde_json::{Value, json};

use super::{elements, entries};

const SUBJECTS: &str = "subjects";
/// A shorter list is not worth looking for.
const LONG: usize = 16;

/// A JSON object.
#[derive(Clone)]
pub struct Body {
    /// All but the `subjects`, if those are shared.
    own: Value,
    subjects: Option<Arc<Value>>,
    /// Both together, once someone has needed them as one value.
    whole: OnceLock<Arc<Value>>,
}

impl Body {
    /// It is empty unless `value` is an object.
    pub fn new(value: Value) -> Self {
        let own = if value.is_object() { value } else { json!({}) };
        let mut body = Self { own, subjects: None, whole: OnceLock::new() };
        body.share_subjects();
        body
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.subjects.as_deref().filter(|_| key == SUBJECTS).or_else(|| self.own.get(key))
    }

    pub fn fields(&self) -> BTreeMap<&str, &Value> {
        let own = entries(&self.own).map(|(key, value)| (key.as_str(), value));
        own.chain(self.subjects.as_deref().map(|subjects| (SUBJECTS, subjects))).collect()
    }

    pub fn whole(&self) -> &Value {
        if self.subjects.is_none() {
            return &self.own;
        }
        self.whole.get_or_init(|| Arc::new(json!(self.fields())))
    }

    /// Lets `change` edit the top-level field `key` of the JSON object that it is given.
    pub fn edit<T>(&mut self, key: &str, change: impl FnOnce(&mut Value) -> T) -> T {
        self.whole.take();
        if let Some(subjects) = self.subjects.take_if(|_| key == SUBJECTS) {
            self.own[SUBJECTS] = Arc::unwrap_or_clone(subjects);
        }
        let result = change(&mut self.own);
        self.share_subjects();
        result
    }

    fn share_subjects(&mut self) {
        if elements(&self.own[SUBJECTS]).len() >= LONG {
            self.subjects = self.own.as_object_mut().and_then(|it| it.remove(SUBJECTS)).map(shared);
        }
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.own == other.own && self.subjects == other.subjects
    }
}

impl Eq for Body {}

/// An equal list that is in use already, or else this one.
fn shared(list: Value) -> Arc<Value> {
    static IN_USE: Mutex<Vec<Weak<Value>>> = Mutex::new(Vec::new());
    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(equal) = in_use.iter().rev().filter_map(Weak::upgrade).find(|it| **it == list) {
        return equal;
    }
    let list = Arc::new(list);
    in_use.retain(|it| it.strong_count() > 0);
    in_use.push(Arc::downgrade(&list));
    list
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::compare::{differences, repaired};
    use crate::object::{Kind, Object};

    fn users(count: usize) -> Value {
        (0..count).map(|index| json!({ "kind": "User", "name": format!("user-{index}") })).collect()
    }

    fn binding(namespace: &str, count: usize) -> Object {
        Object::new(Kind::ROLE_BINDING.within(namespace, "a"), json!({ "subjects": users(count) }))
    }

    #[test]
    fn equal_long_lists_are_held_once_and_change_apart() {
        let [dev, mut prod] = ["dev", "prod"].map(|namespace| binding(namespace, LONG));
        assert!(std::ptr::eq(&raw const dev[SUBJECTS], &raw const prod[SUBJECTS]));
        prod.set(&[SUBJECTS], users(1));
        assert_eq!([&dev[SUBJECTS], &prod[SUBJECTS]], [&users(LONG), &users(1)]);
    }

    #[test]
    fn an_object_reads_the_same_whether_or_not_its_subjects_are_shared() {
        let counts = [1, LONG - 1, LONG, LONG + 1];
        for (before, after) in counts.into_iter().flat_map(|it| counts.map(|after| (it, after))) {
            let [live, desired] = [before, after].map(|count| binding("dev", count));
            assert_eq!(live.body()[SUBJECTS], users(before));
            assert_eq!(differences(&desired, &live).len(), before.abs_diff(after));

            let mut repaired = repaired(&desired, &live);
            assert_eq!(repaired, desired);
            assert_eq!(repaired.body(), &json!(desired.fields()));
            assert_eq!(repaired.remove(&[SUBJECTS]), Some(users(after)));
            assert_eq!([repaired.get(SUBJECTS), repaired.body().get(SUBJECTS)], [None, None]);
        }
    }
}
