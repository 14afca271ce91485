//! The traits that a provider implements.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::schema::{Block, Signature};
use crate::value::Value;

/// A provider: its own configuration, and what it offers by name.
pub trait Provider: Send + Sync + 'static {
    fn schema(&self) -> Block;
    fn validate(&self, config: &Value) -> Vec<Diagnostic>;
    /// Takes the configuration, parts of which may be unknown while planning.
    fn configure(&self, config: &Value) -> Result<(), Diagnostics>;
    fn resources(&self) -> BTreeMap<&'static str, Box<dyn Resource>>;
    fn data_sources(&self) -> BTreeMap<&'static str, Box<dyn DataSource>>;
    fn functions(&self) -> BTreeMap<&'static str, Box<dyn Function>>;
}

/// What the CLI stores of one resource instance.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Null when the instance does not exist.
    pub value: Value,
    /// Stored beside the value, and never shown or compared.
    pub private: Vec<u8>,
}

/// A step from one state to the next. A create has a null `prior`, and a delete a null `next`.
#[derive(Clone, Debug)]
pub struct ResourceChange {
    pub prior: State,
    /// The configuration when planning, and the planned value when applying. Its write-only
    /// arguments are null.
    pub next: Value,
    /// The configuration, with those.
    pub config: Value,
}

/// The answer to a [`ResourceChange`] at plan time.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub value: Value,
    /// Top-level attributes whose change needs a new instance.
    pub replace: Vec<&'static str>,
}

/// A managed resource type.
#[async_trait]
pub trait Resource: Send + Sync {
    fn schema(&self) -> Block;
    /// The version of the state that this build writes.
    fn state_version(&self) -> i64;
    /// Migrates state of an earlier `version`. Attributes that are missing afterwards become null.
    fn upgrade(
        &self,
        version: i64,
        state: serde_json::Value,
    ) -> Result<serde_json::Value, Diagnostics>;
    fn validate(&self, config: &Value) -> Vec<Diagnostic>;
    /// The present state, with a null value if the instance is gone.
    async fn read(&self, call: &Call, prior: State) -> Result<State, Diagnostics>;
    /// Private state passes through a plan unchanged, even into both halves of a replacement.
    async fn plan(&self, call: &Call, change: ResourceChange) -> Result<Plan, Diagnostics>;
    /// On failure the CLI keeps the prior state, so a failed create leaves nothing tainted.
    async fn apply(&self, call: &Call, change: ResourceChange) -> Result<State, Diagnostics>;
    async fn import(&self, call: &Call, id: &str) -> Result<State, Diagnostics>;
    /// The attributes that tell an instance from all others. They are all that its identity has.
    fn identity_schema(&self) -> Block;
    /// The identity of the instance `value`, unless that is null or not known yet.
    fn identity(&self, value: &Value) -> Option<Value>;
    /// What [`Self::import`] takes for `identity`.
    fn import_id(&self, identity: &Value) -> String;
    /// Every instance that exists, whichever state has it.
    async fn list(&self, call: &Call) -> Result<Vec<Value>, Diagnostics>;
}

/// A data source.
#[async_trait]
pub trait DataSource: Send + Sync {
    fn schema(&self) -> Block;
    fn validate(&self, config: &Value) -> Vec<Diagnostic>;
    async fn read(&self, call: &Call, config: Value) -> Result<Value, Diagnostics>;
}

/// A pure function, called as `provider::NAME::FUNCTION(…)`.
pub trait Function: Send + Sync {
    fn signature(&self) -> Signature;
    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError>;
}

/// Why a function call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionError {
    pub message: String,
    /// The position of the argument at fault, if one is.
    pub argument: Option<usize>,
}

/// The context of one request from the CLI.
#[derive(Debug)]
pub struct Call {
    stop: CancellationToken,
    diagnostics: Mutex<Vec<Diagnostic>>,
}

impl Call {
    pub(crate) fn new(stop: CancellationToken) -> Self {
        Self { stop, diagnostics: Mutex::default() }
    }

    /// A token that is cancelled when the user interrupts the run. The call should then clean up
    /// and fail.
    pub fn stop(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// Adds `diagnostics` to the reply, whether or not the call then succeeds.
    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner).extend(diagnostics);
    }

    pub(crate) fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
