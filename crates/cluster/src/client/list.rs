//! Paged LISTs.

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeSeed;
use serde_json::value::RawValue;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::source::{Projection, Query};

use super::Client;
use super::paths::{collection_path, escape};
use super::transport::Request;
use crate::error::{Failure, Result};

const PAGE: usize = 1000;
const UNLIMITED: usize = 0;
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

fn page_request(query: &Query, limit: usize, token: &str) -> Request {
    let path = collection_path(&query.kind, query.namespace.as_deref());
    let mut path = format!("{path}?limit={limit}");
    for (name, value) in [
        ("labelSelector", query.labels.as_deref().unwrap_or("")),
        ("fieldSelector", query.fields.as_deref().unwrap_or("")),
        ("continue", token),
    ] {
        if !value.is_empty() {
            path.extend(["&", name, "=", &escape(value)]);
        }
    }
    let place = query.namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    let request = Request::new(Method::GET, path, format!("list {}{place}", query.kind.plural));
    if query.metadata_only { Request { accept: METADATA_ONLY, ..request } } else { request }
}

/// An object that is kept as text until someone needs it, which takes a tenth of the memory.
#[derive(Debug)]
pub(crate) struct Item {
    pub namespace: Option<String>,
    pub name: String,
    /// The value of its label `tenancy.tf/tenant`.
    pub tenant: Option<String>,
    text: Box<str>,
}

impl Item {
    pub fn object(&self, kind: &Kind) -> Object {
        self.part(kind, Projection::Whole)
    }

    pub fn part(&self, kind: &Kind, projection: Projection) -> Object {
        let id = ObjectId { namespace: self.namespace.clone(), ..kind.named(&self.name) };
        let body = projection.deserialize(&mut serde_json::Deserializer::from_str(&self.text));
        Object::from_json(id, body.unwrap_or_default())
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    kind: String,
    /// For an empty list it can be null, and Kubernetes 1.30 leaves it out for some kinds.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl<'a> Page<'a> {
    /// Fails on an answer that is no list, which would otherwise pass for an empty one.
    fn parse(request: &Request, body: &'a [u8]) -> Result<Self> {
        let page: Self = request.parse(body)?;
        if page.kind.ends_with("List") {
            Ok(page)
        } else {
            Err(request.failed(Failure::Foreign(200)))
        }
    }
}

/// `text` with null in place of `part`, which is a slice of it.
fn with_null_for(part: &str, text: &str) -> String {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    [&text[..start], "null", &text[start + part.len()..]].concat()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    r#continue: String,
    remaining_item_count: usize,
}

#[derive(Deserialize)]
struct Named<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
struct Metadata<'a> {
    name: String,
    namespace: Option<String>,
    labels: Option<Labels>,
    #[serde(borrow, rename = "managedFields")]
    managed_fields: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Labels {
    #[serde(rename = "tenancy.tf/tenant")]
    tenant: Option<String>,
}

impl Client {
    pub async fn list(&self, query: &Query) -> Result<Vec<Object>> {
        let items = self.list_items(query).await?;
        Ok(items.iter().map(|item| item.part(&query.kind, query.projection)).collect())
    }

    /// Every page, or an error: a part of a list must never pass for the whole.
    pub(crate) async fn list_items(&self, query: &Query) -> Result<Vec<Item>> {
        match self.list_in_pages(query, PAGE).await {
            // etcd has compacted the version that the pages were of. In one page, which is how
            // client-go starts again too, that cannot happen a second time.
            Err(error) if error.code() == Some(410) => self.list_in_pages(query, UNLIMITED).await,
            result => result,
        }
    }

    async fn list_in_pages(&self, query: &Query, limit: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            let request = page_request(query, limit, &token);
            let body = self.send(&request).await?;
            let page = Page::parse(&request, &body)?;
            for item in page.items.unwrap_or_default() {
                let Named { metadata: Metadata { name, namespace, labels, managed_fields } } =
                    request.parse(item.get().as_bytes())?;
                let text = match managed_fields.filter(|_| query.without_managed_fields) {
                    Some(part) => with_null_for(part.get(), item.get()).into(),
                    None => item.get().into(),
                };
                items.push(Item { namespace, name, tenant: labels.and_then(|it| it.tenant), text });
            }
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(items);
            }
        }
    }

    /// About how many objects of `kind` there are, at the cost of one.
    pub(crate) async fn estimate(&self, kind: &Kind) -> Result<usize> {
        let request = page_request(&Query::all(kind).metadata_only(), 1, "");
        let body = self.send(&request).await?;
        let page = Page::parse(&request, &body)?;
        Ok(page.items.map_or(0, |items| items.len()) + page.metadata.remaining_item_count)
    }
}
