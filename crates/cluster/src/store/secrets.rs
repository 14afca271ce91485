//! The sensitive arguments of a record, which a Secret in `tenancy-system` holds for it.
//!
//! Each set of values gets a new Secret, and the record names it. So the two change in one write,
//! and nobody ever pairs one version of a record with the values of another.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenancy_core::model::Spec;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::record::{secret_id, values_for};
use tenancy_core::{keys, names, words};

use super::Reader;
use crate::client::{Client, Query};
use crate::error::Result;
use crate::tasks::all;

impl Reader<'_> {
    /// The whole document of the record `name`, and the UID of its Secret. A Secret is immutable, so
    /// that stands for its values. It is `None` if either is missing.
    pub async fn with_secret<S: Spec>(self, name: &str) -> Result<Option<(Value, String)>> {
        let Some(mut record) = self.record(&S::KIND.named(name)).await? else { return Ok(None) };
        let Some(id) = record.status.secret.as_deref().map(secret_id) else { return Ok(None) };
        Ok(self.get_any(&id).await?.and_then(|secret| {
            record.secrets = values_for(&record, &secret)?;
            Some((record.document::<S>(), secret.uid().to_owned()))
        }))
    }
}

impl super::RecordEdit {
    /// Makes sure that a Secret holds the record's sensitive arguments, and names it in the record.
    pub(crate) async fn store_secrets(&mut self, client: &Client) -> Result<()> {
        let record = &mut self.record;
        if record.secrets.0.is_empty() {
            record.status.secret = None;
            return Ok(());
        }
        if let Some(name) = &record.status.secret {
            let secret = client.get(&secret_id(name)).await?;
            if secret.and_then(|it| values_for(record, &it)).as_ref() == Some(&record.secrets) {
                return Ok(());
            }
        }
        let stem = format!("{}-{}", record.id().kind.name.to_lowercase(), record.name());
        let name =
            names::truncate_with_hash(&stem, &format!("-{:08x}", rand::random::<u32>()), 253);
        let data = json!({ "values": BASE64_STANDARD.encode(json!(record.secrets.0).to_string()) });
        let mut secret =
            Object::from_json(secret_id(&name), json!({ "immutable": true, "data": data }));
        if let Some(digest) = record.digest_of_aims(&record.secrets) {
            secret = secret.with_annotation(keys::DIGEST, &digest);
        }
        client.create(&secret.with_label(keys::RECORD, &record_label(record.id()))).await?;
        record.status.secret = Some(name);
        Ok(())
    }
}

/// Deletes the Secrets of `record`, but for the one to `keep`.
pub(super) async fn delete(client: &Client, record: &ObjectId, keep: Option<&str>) -> Result<()> {
    let selector = format!("{}={}", keys::RECORD, record_label(record));
    let query = Query::all(&Kind::SECRET).within(keys::SYSTEM_NAMESPACE).labelled(&selector);
    let mut secrets = client.list(&query.metadata_only()).await?;
    secrets.retain(|secret| Some(secret.id.name.as_str()) != keep);
    all(secrets.iter().map(|secret| client.delete(secret))).await.map(drop)
}

/// A digest, because the address of a record can be longer than a label's value.
fn record_label(record: &ObjectId) -> String {
    words::digest(record.to_string())[..32].to_owned()
}
