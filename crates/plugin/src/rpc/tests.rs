use async_trait::async_trait;
use serde_json::json;

use super::*;
use crate::provider::Plan;
use crate::schema::{Attribute, Block, Presence};

/// A resource whose one attribute was `title` in state version 0, and whose apply panics.
struct Fragile;

impl Provider for Fragile {
    fn schema(&self) -> Block {
        Block::default()
    }
    fn validate(&self, _: &Value) -> Vec<Diagnostic> {
        Vec::new()
    }
    fn configure(&self, _: &Value) -> Result<(), Diagnostics> {
        Ok(())
    }
    fn resources(&self) -> BTreeMap<&'static str, Box<dyn Resource>> {
        BTreeMap::from([("fragile", Box::new(Fragile) as _)])
    }
    fn data_sources(&self) -> BTreeMap<&'static str, Box<dyn DataSource>> {
        BTreeMap::new()
    }
    fn functions(&self) -> BTreeMap<&'static str, Box<dyn Function>> {
        BTreeMap::new()
    }
}

#[async_trait]
impl Resource for Fragile {
    fn schema(&self) -> Block {
        let name = Attribute {
            name: "name".into(),
            description: String::new(),
            ty: Type::String,
            presence: Presence::Required,
            sensitive: false,
        };
        Block { attributes: vec![name], ..Block::default() }
    }
    fn state_version(&self) -> i64 {
        1
    }
    fn upgrade(&self, _: i64, old: serde_json::Value) -> Result<serde_json::Value, Diagnostics> {
        Ok(json!({ "name": old["title"] }))
    }
    fn validate(&self, _: &Value) -> Vec<Diagnostic> {
        Vec::new()
    }
    async fn read(&self, call: &Call, _: State) -> Result<State, Diagnostics> {
        call.stop().cancelled().await;
        Err(Diagnostic::error("Stopped", "").into())
    }
    async fn plan(&self, _: &Call, change: ResourceChange) -> Result<Plan, Diagnostics> {
        Ok(Plan { value: change.next, replace: Vec::new() })
    }
    async fn apply(&self, _: &Call, _: ResourceChange) -> Result<State, Diagnostics> {
        panic!("dropped it")
    }
    async fn import(&self, _: &Call, _: &str) -> Result<State, Diagnostics> {
        Ok(State::default())
    }
    fn identity_schema(&self) -> Block {
        Resource::schema(self)
    }
    fn identity(&self, value: &Value) -> Option<Value> {
        Some(value.clone())
    }
    fn import_id(&self, identity: &Value) -> String {
        identity.get("name").as_str().unwrap().to_owned()
    }
    async fn list(&self, _: &Call) -> Result<Vec<Value>, Diagnostics> {
        Ok(["a", "b"].map(|name| Value::Map([("name".to_owned(), name.into())].into())).into())
    }
}

fn named(name: &str) -> wire::DynamicValue {
    let value = Value::Map([("name".to_owned(), name.into())].into());
    let ty = Resource::schema(&Fragile).value_type();
    wire::DynamicValue { msgpack: msgpack::encode(&value, &ty).unwrap() }
}

async fn upgrade(version: i64, state: &serde_json::Value) -> wire::StateReply {
    let state = Some(wire::RawState { json: state.to_string().into() });
    let request = wire::UpgradeRequest { type_name: "fragile".into(), version, state };
    Rpc::new(Fragile).upgrade(request).await
}

#[tokio::test]
async fn older_state_is_migrated() {
    let reply = upgrade(0, &json!({ "title": "a" })).await;
    assert_eq!(reply.state.unwrap().msgpack, named("a").msgpack);
}

#[tokio::test]
async fn newer_state_is_refused_rather_than_truncated() {
    for (version, state, cause) in [
        (2, json!({ "name": "a" }), "It has version 2"),
        (1, json!({ "name": "a", "colour": "red" }), "the attribute `colour`"),
    ] {
        let reply = upgrade(version, &state).await;
        assert!(reply.state.is_none());
        assert!(reply.diagnostics[0].detail.contains(cause), "{:?}", reply.diagnostics);
    }
}

#[tokio::test]
async fn a_panic_becomes_a_diagnostic_and_keeps_the_prior_state() {
    let request = wire::ChangeRequest {
        type_name: "fragile".into(),
        prior: Some(named("before")),
        planned: Some(named("after")),
        config: Some(named("after")),
        private: b"kept".into(),
    };
    let reply = Rpc::new(Fragile).apply(request).await;
    assert!(reply.diagnostics[0].detail.ends_with("dropped it"));
    assert_eq!(reply.state.unwrap().msgpack, named("before").msgpack);
    assert_eq!(reply.private, b"kept");
}

#[tokio::test]
async fn stop_reaches_a_running_call() {
    let rpc = Rpc::new(Fragile);
    let request =
        wire::ReadRequest { type_name: "fragile".into(), state: Some(named("a")), private: vec![] };
    let (reply, ()) = tokio::join!(rpc.read(request), async { rpc.stop() });
    assert_eq!(reply.diagnostics[0].summary, "Stopped");
}

#[tokio::test]
async fn a_list_that_is_cut_short_says_so() {
    let request = wire::ListRequest { type_name: "fragile".into(), wants_values: false, limit: 1 };
    let [event] = &Rpc::new(Fragile).list(request).await[..] else { panic!("not one event") };
    assert_eq!(
        [&event.display_name, &event.diagnostics[0].summary],
        ["a", "Only 1 of 2 are listed"]
    );
}
