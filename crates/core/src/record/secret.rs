//! The Secret in `tenancy-system` that holds the sensitive arguments of a record.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Record, Secrets};
use crate::keys;
use crate::object::{Kind, Object, ObjectId};
use crate::schema::Sensitive;

pub fn secret_id(name: &str) -> ObjectId {
    Kind::SECRET.within(keys::SYSTEM_NAMESPACE, name)
}

/// The values in `secret`, unless an edit of `record` has moved the blocks that they are for.
pub fn values_for(record: &Record, secret: &Object) -> Option<Secrets> {
    let bytes = BASE64_STANDARD.decode(secret["data"]["values"].as_str()?).ok()?;
    let values = Sensitive(serde_json::from_slice(&bytes).ok()?);
    let noted = secret.annotation(keys::DIGEST);
    (noted.is_none() || noted == record.digest_of_aims(&values).as_deref()).then_some(values)
}
