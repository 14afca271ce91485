//! The JSON of an [`Object`](super::Object).
//!
//! With sandboxes, a tenant has a namespace for each member, and a RoleBinding there that names all
//! the others. So each subject of a long list is held once, and the lists only point to it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use serde_json::{Value, json};

use super::{elements, entries};

const SUBJECTS: &str = "subjects";
/// A shorter list is not worth sharing.
const LONG: usize = 16;

/// A JSON object.
#[derive(Clone)]
pub struct Body {
    /// All but the `subjects`, if those are shared.
    own: Value,
    subjects: Option<Vec<Arc<Value>>>,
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

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let own = entries(&self.own).map(|(key, _)| key.as_str());
        own.chain(self.subjects.is_some().then_some(SUBJECTS))
    }

    /// The field `key`. Shared subjects are copied for the caller.
    pub fn get(&self, key: &str) -> Option<Cow<'_, Value>> {
        if self.is_shared(key) {
            return Some(Cow::Owned(self.subjects().cloned().collect()));
        }
        self.own.get(key).map(Cow::Borrowed)
    }

    /// The field `key`, or null. Shared subjects are copied for as long as the body lives.
    pub fn field(&self, key: &str) -> &Value {
        if self.is_shared(key) { &self.whole()[key] } else { &self.own[key] }
    }

    pub fn fields(&self) -> BTreeMap<&str, Cow<'_, Value>> {
        self.keys().filter_map(|key| Some((key, self.get(key)?))).collect()
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Value> {
        self.subjects.iter().flatten().map(Arc::as_ref).chain(elements(&self.own[SUBJECTS]))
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
            self.own[SUBJECTS] = subjects.into_iter().map(Arc::unwrap_or_clone).collect();
        }
        let result = change(&mut self.own);
        self.share_subjects();
        result
    }

    fn is_shared(&self, key: &str) -> bool {
        key == SUBJECTS && self.subjects.is_some()
    }

    fn share_subjects(&mut self) {
        static IN_USE: LazyLock<Mutex<SharedValues>> = LazyLock::new(Mutex::default);
        if elements(&self.own[SUBJECTS]).len() >= LONG
            && let Some(Value::Array(list)) =
                self.own.as_object_mut().and_then(|it| it.remove(SUBJECTS))
        {
            let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
            self.subjects = Some(list.iter().map(|subject| in_use.share(subject)).collect());
        }
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.own == other.own && self.subjects == other.subjects
    }
}

impl Eq for Body {}

/// One copy of each value that is in use.
#[derive(Default)]
struct SharedValues(HashSet<Arc<Value>>);

impl SharedValues {
    fn share(&mut self, value: &Value) -> Arc<Value> {
        if let Some(equal) = self.0.get(value) {
            return equal.clone();
        }
        // `tenancy reconcile` runs for months, so the set forgets what is unused before it grows.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|it| Arc::strong_count(it) > 1);
            self.0.reserve(self.0.len());
        }
        let shared = Arc::new(value.clone());
        self.0.insert(shared.clone());
        shared
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use serde_json::json;

    use super::*;
    use crate::object::{Kind, Object};

    fn users(numbers: Range<usize>) -> Value {
        numbers.map(|number| json!({ "kind": "User", "name": format!("user-{number}") })).collect()
    }

    fn binding(numbers: Range<usize>) -> Object {
        Object::new(Kind::ROLE_BINDING.within("dev", "a"), json!({ "subjects": users(numbers) }))
    }

    #[test]
    fn long_lists_share_the_subjects_that_they_have_in_common_and_change_apart() {
        let (one, mut other) = (binding(0..LONG), binding(1..LONG + 1));
        assert!(one.subjects().skip(1).zip(other.subjects()).all(|(a, b)| std::ptr::eq(a, b)));
        other.set(&[SUBJECTS], users(0..1));
        assert_eq!([&one[SUBJECTS], &other[SUBJECTS]], [&users(0..LONG), &users(0..1)]);
    }

    #[test]
    fn a_binding_reads_the_same_whether_or_not_its_subjects_are_shared() {
        for count in [1, LONG - 1, LONG] {
            let (mut binding, subjects) = (binding(0..count), users(0..count));
            assert_eq!(binding.subjects().cloned().collect::<Value>(), subjects);
            assert_eq!(binding.get(SUBJECTS).as_deref(), Some(&subjects));
            let fields = json!(binding.fields());
            assert_eq!(binding.body.whole.get(), None, "those leave no copy behind");
            assert_eq!([&binding[SUBJECTS], &fields[SUBJECTS]], [&subjects; 2]);
            assert_eq!(binding.body(), &fields);

            assert_eq!(binding.remove(&[SUBJECTS]), Some(subjects));
            assert_eq!((binding.get(SUBJECTS), binding.body().get(SUBJECTS)), (None, None));
        }
    }

    #[test]
    fn values_that_nobody_uses_are_forgotten() {
        let mut values = SharedValues::default();
        let kept = values.share(&json!("kept"));
        (0..1000).for_each(|number| drop(values.share(&json!(number))));
        assert!(values.0.len() < 10, "{}", values.0.len());
        assert!(Arc::ptr_eq(&kept, &values.share(&json!("kept"))));
    }
}
