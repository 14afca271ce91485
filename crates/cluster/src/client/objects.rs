//! Reads and writes of single objects, of any kind.

use http::Method;
use serde_json::{Value, json};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::words;
use tenancy_core::{compare, keys};
use tokio::time::Instant;

use super::paths::{collection_path, managed, object_path};
use super::transport::{JSON, Request};
use super::{Client, TIME_TO_SERVE_A_CRD};
use crate::error::{Failure, Result};

impl Client {
    pub async fn get(&self, id: &ObjectId) -> Result<Option<Object>> {
        let request = Request::new(Method::GET, object_path(id), format!("read {id}"));
        match self.send_for_object(id, &request).await {
            Err(error) if error.is_not_found() => Ok(None),
            result => result.map(Some),
        }
    }

    /// Creates `object`, and fails with a conflict if it exists.
    pub(crate) async fn create(&self, object: &Object) -> Result<Object> {
        self.create_as(keys::MANAGER, object).await
    }

    /// As [`Self::create`], in the name of another field `manager`.
    pub(crate) async fn create_as(&self, manager: &str, object: &Object) -> Result<Object> {
        let id = &object.id;
        let path = format!(
            "{}?fieldManager={manager}",
            collection_path(&id.kind, id.namespace.as_deref())
        );
        let request = Request::new(Method::POST, path, format!("create {id}"));
        self.send_for_object(id, &request.with_object(JSON, object)).await
    }

    /// As [`Self::create`], for a kind whose CRD is only seconds old. The API server holds a POST
    /// of such a kind for 2 s, but not a server-side apply. That one is given a resource version
    /// that no object has, so that it cannot overwrite anything.
    pub(crate) async fn create_early(&self, object: &Object) -> Result<Object> {
        let mut unique = object.clone();
        unique.set(&["metadata", "resourceVersion"], "1");
        match self.send_for_object(&object.id, &apply_request(&unique, false)).await {
            Err(error) if !error.is_conflict() => self.create(object).await,
            result => result,
        }
    }

    /// Asks whether `object` could be created.
    pub(crate) async fn dry_run(&self, object: &Object) -> Result<()> {
        let id = &object.id;
        let path = collection_path(&id.kind, id.namespace.as_deref()) + "?dryRun=All";
        let request = Request::new(Method::POST, path, format!("try {id}"));
        self.send(&request.with_object(JSON, object)).await.map(drop)
    }

    /// Posts a review, which stores nothing and needs no rights, and returns its status.
    pub(crate) async fn review(&self, kind: &Kind, spec: Option<Value>) -> Result<Value> {
        let mut body = json!({ "apiVersion": kind.api_version, "kind": kind.name });
        if let Some(spec) = spec {
            body["spec"] = spec;
        }
        let request = Request::new(
            Method::POST,
            collection_path(kind, None),
            format!("ask for a {}", kind.name),
        );
        let request = request.with_body(JSON, &body);
        Ok(request.parse::<Value>(&self.send(&request).await?)?["status"].clone())
    }

    /// Replaces the version of `object` that was read, and fails with a conflict on any other.
    pub(crate) async fn replace(&self, object: &Object) -> Result<Object> {
        let id = &object.id;
        let request = Request::new(Method::PUT, managed(&object_path(id)), format!("update {id}"));
        self.send_for_object(id, &request.with_object(JSON, object)).await
    }

    /// Applies `object` on the server's side. With `force`, it takes fields back from others.
    pub(crate) async fn apply(&self, object: &Object, force: bool) -> Result<()> {
        let request = apply_request(object, force);
        let (mut wait, started) = (self.wait(), Instant::now());
        loop {
            match self.send(&request).await {
                // Its CRD may have just been made.
                Err(error) if error.is_not_served() && started.elapsed() < TIME_TO_SERVE_A_CRD => {
                    wait.pause(error.to_string()).await?;
                }
                result => return result.map(drop),
            }
        }
    }

    /// Sets one annotation of the object `id`. It is no error if the object is gone.
    pub(crate) async fn annotate(&self, id: &ObjectId, key: &str, value: &str) -> Result<()> {
        self.merge(id, &json!({ "metadata": { "annotations": { key: value } } })).await
    }

    /// Merges `patch` into the object `id`. It is no error if the object is gone.
    pub(crate) async fn merge(&self, id: &ObjectId, patch: &Value) -> Result<()> {
        self.merge_at(&object_path(id), id, patch).await
    }

    /// As [`Self::merge`], for the object's `status`.
    pub(crate) async fn merge_status(&self, id: &ObjectId, status: &Value) -> Result<()> {
        self.merge_at(&format!("{}/status", object_path(id)), id, &json!({ "status": status }))
            .await
    }

    async fn merge_at(&self, url: &str, id: &ObjectId, patch: &Value) -> Result<()> {
        let request = Request::new(Method::PATCH, managed(url), format!("patch {id}"));
        match self.send(&request.with_body("application/merge-patch+json", patch)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes `object`, and waits until its name is free.
    pub(crate) async fn delete_and_wait(&self, object: &Object) -> Result<()> {
        self.delete(object).await?;
        let mut wait = self.wait();
        while let Some(seen) = self.get(&object.id).await?.filter(|seen| seen.uid() == object.uid())
        {
            let cause = match words::list(seen.finalizers()) {
                finalizers if finalizers.is_empty() => format!("{} is being deleted", seen.id),
                finalizers => format!("{} is held by {finalizers}", seen.id),
            };
            wait.pause(cause).await?;
        }
        Ok(())
    }

    /// Deletes the very object that was read, and never a later one of the same name. It is no
    /// error if the object is gone already.
    pub(crate) async fn delete(&self, object: &Object) -> Result<()> {
        self.delete_if(object, json!({ "uid": object.uid() })).await
    }

    /// As [`Self::delete`], but fails with a conflict if it has changed since it was read.
    pub(crate) async fn delete_unchanged(&self, object: &Object) -> Result<()> {
        let same = json!({ "uid": object.uid(), "resourceVersion": object.resource_version() });
        self.delete_if(object, same).await
    }

    /// Asks whether `object` could be deleted.
    pub(crate) async fn dry_run_delete(&self, object: &Object) -> Result<()> {
        self.delete_with(object, json!({ "dryRun": ["All"] })).await
    }

    async fn delete_if(&self, object: &Object, preconditions: Value) -> Result<()> {
        let options = json!({ "preconditions": preconditions, "propagationPolicy": "Background" });
        self.delete_with(object, options).await
    }

    async fn delete_with(&self, object: &Object, options: Value) -> Result<()> {
        let id = &object.id;
        let request = Request::new(Method::DELETE, object_path(id), format!("delete {id}"));
        match self.send(&request.with_body(JSON, &options)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes an object of a managed kind as `desired`. `live` is how it was last seen.
    pub(crate) async fn put(&self, desired: &Object, live: Option<&Object>) -> Result<Object> {
        match live {
            None => self.create(desired).await,
            Some(live) if compare::differences(desired, live).is_empty() => Ok(live.clone()),
            Some(live) => self.replace(&compare::repaired(desired, live)).await,
        }
    }

    /// As [`Self::put`], but looks again when someone else, such as a controller, wrote first.
    pub(crate) async fn ensure(&self, desired: &Object, live: Option<&Object>) -> Result<Object> {
        match self.put(desired, live).await {
            Err(error) if error.is_conflict() || error.is_not_found() => {
                self.put(desired, self.get(&desired.id).await?.as_ref()).await
            }
            result => result,
        }
    }

    async fn send_for_object(&self, id: &ObjectId, request: &Request) -> Result<Object> {
        let body: Value = request.parse(&self.send(request).await?)?;
        if body["metadata"]["name"] != *id.name {
            return Err(request.failed(Failure::Foreign(200)));
        }
        Ok(Object::from_json(id.clone(), body))
    }
}

fn apply_request(object: &Object, force: bool) -> Request {
    let path = format!("{}&force={force}", managed(&object_path(&object.id)));
    Request::new(Method::PATCH, path, format!("apply {}", object.id))
        .with_object("application/apply-patch+yaml", object)
}
