//! One tenant's exceptions, with what uses them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::inspect;
use tenancy_cluster::store::Reader;
use tenancy_core::model::{Exception, Tenant};
use tenancy_core::object::ObjectId;
use tenancy_core::record::Record;
use tenancy_core::words;

pub struct ExceptionStatus {
    pub exception: Exception,
    /// The objects that depend on it, if that could be told.
    users: Option<Vec<ObjectId>>,
}

impl ExceptionStatus {
    /// The status of each exception of the tenant of `record`.
    pub async fn read_all(reader: Reader<'_>, record: &Record) -> Result<Vec<Self>> {
        let Ok(tenant) = record.spec::<Tenant>() else { return Ok(Vec::new()) };
        let read = inspect::users_of_exceptions(reader, &tenant, &record.status.namespaces);
        let mut users = match Box::pin(read).await {
            Err(error) if error.is_forbidden() => BTreeMap::new(),
            users => users?,
        };
        let with_users =
            |exception: Exception| Self { users: users.remove(exception.name.as_str()), exception };
        Ok(tenant.exception.into_iter().map(with_users).collect())
    }

    pub fn is_unused(&self) -> bool {
        self.users.as_ref().is_some_and(Vec::is_empty)
    }

    /// Its rule, its users and its reason, in a few words.
    pub fn describe(&self) -> String {
        let users = match &self.users {
            None => "use not checked".to_owned(),
            Some(users) if users.is_empty() => "unused".to_owned(),
            Some(users) => format!("used by {}", words::list(users)),
        };
        let reason =
            self.exception.reason.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{}{reason}, {users}", self.exception.rule)
    }

    pub fn json(&self) -> Value {
        let Exception { name, rule, values, expires, reason, .. } = &self.exception;
        let users =
            self.users.as_ref().map(|all| all.iter().map(ToString::to_string).collect::<Value>());
        json!({
            "name": name,
            "rule": rule,
            "values": values,
            "expires": expires.to_string(),
            "reason": reason,
            "used_by": users,
        })
    }
}
