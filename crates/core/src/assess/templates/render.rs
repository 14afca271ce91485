//! Renders one template for one namespace, or for a whole tenant.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::{Value, json};

use super::copy::{self, Copied};
use crate::error::Result;
use crate::manifest::Manifest;
use crate::object::{Kind, ObjectId, group_of};
use crate::or_refuse;
use crate::refusal::{Outcome, Outlook, Refusals, TemplateOrigin};
use crate::resolve::{Placement, ResolvedTenant};
use crate::source::Source;
use crate::source::release::{Chart, Release, Rendered, of_go_template};
use crate::template::{self, Parameters, Rendering, TemplatedObject};
use crate::{keys, words};

const SECRET_IN_NAME: &str =
    "a sensitive parameter is part of an object's name, which records and plans show";

/// One rendering of one template.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub cluster: &'a dyn Source,
    pub tenant: &'a ResolvedTenant<'a>,
    pub placement: &'a Placement<'a>,
}

/// The addresses of the objects that Helm has made. Another rendering of those may differ.
pub type FromHelm = BTreeSet<ObjectId>;

/// An object before it has its namespace and its labels.
struct Unplaced {
    body: Value,
    sensitive: bool,
    /// What Helm made it from, if it did.
    helm_inputs: Option<String>,
}

impl Renderer<'_> {
    pub async fn render(self) -> Result<Outcome<(Rendering, FromHelm)>> {
        let parameters = self.placement.parameters(self.tenant);
        let parameters = or_refuse!(parameters.map_err(|error| self.refuse(error)));
        or_refuse!(self.check_no_secret_in_names(&parameters));
        let mut unplaced = or_refuse!(self.expand(&parameters).await?);
        or_refuse!(self.check_privileges(&parameters, &unplaced).await?);

        let mut rendering = Rendering {
            namespace: Some(self.placement.namespace.name.clone()),
            ..Rendering::default()
        };
        unplaced.extend(or_refuse!(self.copies(&parameters, &mut rendering).await?));
        let mut from_helm = FromHelm::new();
        for object in &unplaced {
            let kind = or_refuse!(self.kind_of(&object.body, &unplaced).await?);
            let placed = or_refuse!(self.place(object, kind, &parameters));
            from_helm.extend(object.helm_inputs.is_some().then(|| placed.object.id.clone()));
            rendering.objects.push(placed);
        }
        Ok(Ok((rendering, from_helm)))
    }

    /// The objects of the template's manifests, its Go template and its chart.
    async fn expand(self, parameters: &Parameters) -> Result<Outcome<Vec<Unplaced>>> {
        let template = self.placement.template.usage.template;
        let mut objects = Vec::new();
        for (manifests, sensitive) in
            [(&template.manifests, false), (&template.sensitive_manifests.0, true)]
        {
            let bodies =
                manifests.iter().flat_map(Manifest::objects).map(|body| parameters.fill(body));
            objects.extend(bodies.map(|body| Unplaced { body, sensitive, helm_inputs: None }));
        }
        for release in releases(self.tenant, self.placement, parameters) {
            let rendered = self.cluster.helm(&release).await?;
            let Rendered { objects: bodies, inputs } =
                or_refuse!(rendered.map_err(|said| self.helm_failed(&said, parameters)));
            objects.extend(bodies.into_iter().map(|body| Unplaced {
                body,
                sensitive: false,
                helm_inputs: Some(inputs.clone()),
            }));
        }
        Ok(Ok(objects))
    }

    fn helm_failed(self, said: &str, parameters: &Parameters) -> Refusals {
        if parameters.secrets().next().is_some() {
            self.refuse(
                "helm failed; what it said is withheld, for it can quote a sensitive parameter",
            )
        } else {
            let origin = TemplateOrigin::from(self.placement.template.usage);
            origin.quoting_refusal(&self.tenant.name, "helm failed", said).into()
        }
    }

    /// The objects of the template's `copy` blocks. Their sources are noted in `rendering`.
    async fn copies(
        self,
        parameters: &Parameters,
        rendering: &mut Rendering,
    ) -> Result<Outcome<Vec<Unplaced>>> {
        let usage = self.placement.template.usage;
        let mut objects = Vec::new();
        for block in &usage.template.copy {
            match copy::read(
                self.cluster,
                block,
                parameters,
                self.tenant,
                &self.placement.namespace.name,
            )
            .await?
            {
                Copied::Object { source, body } => {
                    objects.push(Unplaced { body, sensitive: false, helm_inputs: None });
                    rendering.copied.push(source);
                }
                Copied::Nothing => {}
                Copied::Refused(cause) => return Ok(Err(self.refuse_for_now(cause))),
                Copied::Awaited { source, target } => {
                    self.cluster.warnings().add(
                        format!("Tenant {}: {source} does not exist yet", self.tenant.name),
                        format!("{usage} copies it once it exists, at the next apply."),
                    );
                    rendering.awaited.push(target);
                    rendering.copied.push(source);
                }
            }
        }
        Ok(Ok(objects))
    }

    fn place(
        self,
        object: &Unplaced,
        kind: (Kind, bool),
        parameters: &Parameters,
    ) -> Outcome<TemplatedObject> {
        let usage = self.placement.template.usage;
        let mut placed = template::place(
            &object.body,
            kind,
            usage,
            parameters,
            self.tenant.template_permissions,
        )
        .map_err(|(cause, outlook)| self.refusal(cause, outlook))?;
        placed.sensitive |= object.sensitive;
        // What Helm makes can have random parts, so its digest is of the inputs, and not of itself.
        if let Some(inputs) = &object.helm_inputs {
            let mut inputs =
                vec![json!(inputs), json!(placed.sync), json!(usage.template.ignore_fields.len())];
            if let Some(renewal) = &usage.template.renew_random_values {
                placed.object = placed.object.with_annotation(keys::RENEWAL, renewal);
                inputs.push(json!(renewal));
            }
            placed = placed.made_from(&json!(inputs).to_string());
        }
        let address = placed.object.id.to_string();
        if placed.redact(&address) == address {
            Ok(placed)
        } else {
            Err(self.refuse(SECRET_IN_NAME))
        }
    }

    /// The name of an object is in the record and in plans, so it cannot be secret.
    fn check_no_secret_in_names(self, parameters: &Parameters) -> Outcome {
        let template = self.placement.template.usage.template;
        let manifests = template.manifests.iter().chain(&template.sensitive_manifests.0);
        let pointers = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        let of_objects = manifests
            .flat_map(Manifest::objects)
            .flat_map(|object| pointers.map(|pointer| object.pointer(pointer)?.as_str()));
        let of_copies = template.copy.iter().flat_map(|copy| {
            [Some(&*copy.namespace), Some(&*copy.name), copy.target_name.as_deref()]
        });
        let is_secret =
            of_objects.chain(of_copies).flatten().any(|name| parameters.is_secret_in(name));
        if is_secret { Err(self.refuse(SECRET_IN_NAME)) } else { Ok(()) }
    }

    /// Refuses if the tenant's own unvalidated values have added a privilege to the `objects`.
    async fn check_privileges(
        self,
        parameters: &Parameters,
        objects: &[Unplaced],
    ) -> Result<Outcome> {
        let Some(defaults) = self.placement.template.usage.without_unchecked(parameters) else {
            return Ok(Ok(()));
        };
        let values = parameters.values().iter();
        let unvalidated: Vec<_> =
            values.filter(|(name, value)| defaults.values()[*name] != **value).collect();
        let any_kind = objects.iter().any(|object| object.helm_inputs.is_some())
            && unvalidated.iter().any(|(_, value)| value.contains(['\n', '\r']));
        let boundary = self.placement.namespace.boundary.as_configured();
        let with: Vec<_> = objects.iter().map(|it| &it.body).collect();
        // Most templates grant nothing, and then Helm need not run a second time.
        if template::added_privilege(&boundary, &with, &[], any_kind).is_none() {
            return Ok(Ok(()));
        }
        // If the template cannot be rendered without the values, all that it grants is their doing.
        let without = self.expand(&defaults).await?.unwrap_or_default();
        let without: Vec<_> = without.iter().map(|it| &it.body).collect();
        let Some(privilege) = template::added_privilege(&boundary, &with, &without, any_kind)
        else {
            return Ok(Ok(()));
        };
        let names = words::list(unvalidated.iter().map(|(name, _)| name));
        Ok(Err(self.refuse(format!(
            "the tenant's value for {names} decides {privilege}, which the provider would apply \
             with its own rights; to allow that, give the parameter a `validation`"
        ))))
    }

    /// The kind of `body` and whether it is namespaced, from the cluster or from a CRD `beside` it.
    async fn kind_of(self, body: &Value, beside: &[Unplaced]) -> Result<Outcome<(Kind, bool)>> {
        let [api_version, name] =
            ["apiVersion", "kind"].map(|field| body[field].as_str().unwrap_or_default());
        if let Some(served) = self.cluster.kind(api_version, name).await? {
            return Ok(Ok(served));
        }
        let crds = beside.iter().filter(|object| object.body["kind"] == *Kind::CRD.name);
        let defined = crds.map(|it| &it.body["spec"]).find_map(|spec| {
            let defines_it =
                spec["group"] == group_of(api_version) && spec["names"]["kind"] == name;
            let plural = spec["names"]["plural"].as_str().filter(|_| defines_it)?;
            let kind = Kind {
                name: name.to_owned().into(),
                api_version: api_version.to_owned().into(),
                plural: plural.to_owned().into(),
            };
            Some((kind, spec["scope"] == "Namespaced"))
        });
        Ok(defined.ok_or_else(|| {
            self.refuse_for_now(format!(
                "the cluster serves no {name} in {api_version}; check both, or install its CRD \
                 first"
            ))
        }))
    }

    pub fn refuse(self, cause: impl Display) -> Refusals {
        self.refusal(cause, Outlook::Final)
    }

    /// For what another resource of the same apply can put right.
    fn refuse_for_now(self, cause: impl Display) -> Refusals {
        self.refusal(cause, Outlook::MayPassInThisApply)
    }

    fn refusal(self, cause: impl Display, outlook: Outlook) -> Refusals {
        TemplateOrigin::from(self.placement.template.usage)
            .refusal(&self.tenant.name, cause, outlook)
            .into()
    }
}

/// What Helm has to render for `placement`.
fn releases<'a>(
    tenant: &'a ResolvedTenant<'a>,
    placement: &'a Placement<'a>,
    parameters: &Parameters,
) -> Vec<Release<'a>> {
    let template = placement.template.usage.template;
    let namespace = if parameters.namespace().is_some() {
        placement.namespace.name.as_str()
    } else {
        tenant.name.as_str()
    };
    let of_body = template.go_template.as_ref().map(|body| Release {
        chart: Chart::Files(Cow::Owned(of_go_template(body))),
        name: &template.name,
        namespace,
        values: parameters.go_values(),
    });
    let of_chart = template.helm.as_ref().map(|helm| Release {
        chart: if helm.is_local() {
            Chart::Files(Cow::Borrowed(placement.template.chart))
        } else {
            Chart::Remote(helm)
        },
        name: helm.release_name.as_deref().unwrap_or(&template.name),
        namespace,
        values: helm.values.as_ref().map_or_else(|| json!({}), |values| parameters.fill(&values.0)),
    });
    of_body.into_iter().chain(of_chart).collect()
}
