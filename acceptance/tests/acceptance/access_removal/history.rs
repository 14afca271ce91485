//! Every state that a namespace and its RoleBindings have been in, by a watch.

use acceptance::{Scene, User};
use serde_json::Value;

use crate::network::items;

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/TEAM-dev/rolebindings?";
const NAMESPACE: &str = "/api/v1/namespaces?fieldSelector=metadata.name%3DTEAM-dev&";

pub struct History<'a> {
    scene: &'a Scene,
    /// The path of each watch, and where it starts.
    watches: Vec<(String, String)>,
    /// Each object as it was at first and after each change, by its name. Null stands for deleted.
    states: Vec<(Value, Value)>,
}

impl<'a> History<'a> {
    pub fn from_now(scene: &'a Scene) -> Self {
        let api = scene.plane().api(User::Admin).unwrap();
        let mut history = Self { scene, watches: Vec::new(), states: Vec::new() };
        for path in [BINDINGS, NAMESPACE].map(|path| scene.real(path)) {
            let list = api.get(&path).unwrap().body;
            let version = list["metadata"]["resourceVersion"].as_str().unwrap();
            history.watches.push((path, version.to_owned()));
            let state = |object: &Value| (object["metadata"]["name"].clone(), object.clone());
            history.states.extend(items(&list["items"]).map(state));
        }
        history
    }

    /// Adds all that has happened since it began.
    pub fn catch_up(&mut self) {
        let api = &self.scene.plane().api(User::Admin).unwrap();
        let events = |(path, version): (String, String)| {
            let watch = format!("{path}watch=1&resourceVersion={version}&timeoutSeconds=1");
            api.raw("GET", &watch, &[], &[]).unwrap().into_body().read_to_string().unwrap()
        };
        let lines = std::thread::scope(|scope| {
            let watches: Vec<_> =
                self.watches.drain(..).map(|it| scope.spawn(move || events(it))).collect();
            watches.into_iter().map(|watch| watch.join().unwrap()).collect::<String>()
        });
        for line in lines.lines() {
            let mut event: Value = line.parse().unwrap();
            assert_ne!(event["type"], "ERROR", "{event}");
            let name = event["object"]["metadata"]["name"].clone();
            let object =
                if event["type"] == "DELETED" { Value::Null } else { event["object"].take() };
            self.states.push((name, object));
        }
    }

    /// Whether `binding` had `subject`, at first and after each change of that.
    pub fn bound(&self, (binding, subject): (&str, &str)) -> Vec<bool> {
        self.of(binding, |object| items(&object["subjects"]).any(|it| it["name"] == subject))
    }

    /// Whether members could write in the namespace, at first and after each change of that.
    pub fn writable(&self) -> Vec<bool> {
        let is_open =
            |object: &Value| object["metadata"]["labels"]["tenancy.tf/cordoned"].is_null();
        self.of(&self.scene.real("TEAM-dev"), is_open)
    }

    fn of(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Vec<bool> {
        let states = self.states.iter().filter(|(it, _)| it == name);
        let mut values: Vec<_> = states.map(|(_, object)| holds(object)).collect();
        values.dedup();
        values
    }
}
