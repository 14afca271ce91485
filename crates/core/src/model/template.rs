//! Templates: the objects that the platform wants in tenants' namespaces.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{API_VERSION, Spec};
use crate::field_path::FieldPattern;
use crate::manifest::{Manifest, Values};
use crate::names::{NamespaceName, dns_label, dns_subdomain};
use crate::object::{Kind, ObjectId};
use crate::pattern::Pattern;
use crate::problem::{Invalid, PathStep, invalid};
use crate::schema::{Decoder, Sensitive, block, choice, text};

/// The parameters that every template has. Their names are case-insensitive.
pub const BUILT_IN: [&str; 2] = ["NAMESPACE", "TENANT"];

/// The lists that a template with `scope = "tenant"` has, in place of `NAMESPACE`.
pub const TENANT_LISTS: [&str; 4] =
    ["NAMESPACES", "OWNER_GROUPS", "EDITOR_GROUPS", "VIEWER_GROUPS"];

block! {
    /// Objects of any kind for tenants' namespaces. A tenant's `template` block or a
    /// `tenancy_template_instance` applies it, and a change reaches all of them in one apply.
    pub struct Template checked by Template::check_together {
        /// The template's name, a DNS label. Changing it replaces the template.
        name: TemplateName,
        /// Lets several templates of one name exist side by side. Changing it replaces the
        /// template.
        version: Option<TemplateVersion>,
        /// `namespace` (the default) renders it for each namespace. `tenant` renders it once for each
        /// tenant, with the lists `NAMESPACES`, `OWNER_GROUPS`, `EDITOR_GROUPS` and `VIEWER_GROUPS`.
        scope since 2: TemplateScope,
        /// YAML or JSON texts, each with any number of objects. `${X}` inserts the parameter `X` as
        /// text, `${{X}}` inserts it as a typed value, and `$${X}` is the literal `${X}`.
        manifests as "resources.manifests": Vec<Manifest>,
        /// Like `manifests`, for Secrets and other secret content. They are hidden in plans and
        /// stored in a Secret.
        sensitive_manifests as "resources.sensitiveManifests": Sensitive<Vec<Manifest>>,
        /// Set it to give `sensitive_manifests_wo`, and change it to have that value written again.
        sensitive_manifests_wo_version since 2: Option<u32>,
        /// A Go template with Helm's functions, rendered by `helm`. A parameter `X` is `.X`, and
        /// also `.Values.X`.
        go_template as "resources.gotemplate": Option<String>,
        /// A Helm chart, rendered by `helm template`. Hooks, tests and `crds/` are left out.
        helm as "resources.helm": Option<Helm>,
        /// Copies a Secret or a ConfigMap. When the source changes, that is drift.
        copy as "resources.copies": Vec<Copy>,
        /// A value that users of the template can give. `NAMESPACE` and `TENANT` are built in.
        parameter as "parameters": Vec<Parameter>,
        /// Fields that are set at first and then left to others, such as `spec.replicas`,
        /// `Deployment:spec.template.spec.containers[*].resources` or `data["ca.crt"]`.
        ignore_fields: Vec<FieldPattern>,
        /// Delete and recreate an object when one of its immutable fields changes; the plan names
        /// each such object. By default the change is refused. A PersistentVolumeClaim is never
        /// replaced.
        replace_on_immutable_change: bool,
        /// Any text, such as a date. Whenever it changes, every random value of the chart or the Go
        /// template is made afresh, in every namespace: passwords and certificates too.
        renew_random_values since 2: Option<String>,
    }

    /// One parameter.
    pub struct Parameter checked by Parameter::check {
        /// Letters, digits and `_`.
        name: ParameterName,
        /// The default value. Without one, the parameter is empty.
        value: Option<String>,
        /// Refuse to apply the template if the parameter is empty.
        required: bool,
        /// An RE2 expression that a value must match. Anchor it with `^` and `$`. Without one, a
        /// tenant's value may not affect RBAC or a NetworkPolicy.
        validation: Option<Pattern>,
        /// What the parameter is for.
        description: Option<String>,
    }

    /// A Helm chart.
    pub struct Helm checked by Helm::check {
        /// The chart's name in `repository`, an `oci://` or `https://` address, or a local folder
        /// or archive. A local chart is stored in the cluster with the template.
        chart: String,
        /// The URL of the chart's repository.
        repository: Option<String>,
        /// The chart's exact version. Required for a chart from a repository or a registry.
        version: Option<String>,
        /// The name of the release. The default is the template's.
        release_name: Option<NamespaceName>,
        /// The chart's values as YAML, with parameters as in `manifests`.
        values: Option<Values>,
    }

    /// A Secret or a ConfigMap to copy.
    pub struct Copy {
        /// `Secret` or `ConfigMap`.
        kind: CopyKind,
        /// The source's namespace: one that the tenant lists, or one in the integration config's
        /// `copy_from`. It can have parameters.
        namespace: String,
        /// The source's name. It can have parameters.
        name: String,
        /// The copy's name. The default is the source's.
        target_name: Option<String>,
    }

    /// What templates may do.
    pub struct TemplatePermissions {
        /// The namespaces that `copy` may read from, besides the tenant's own.
        copy_from: BTreeSet<NamespaceName>,
        /// The cluster-scoped kinds that templates may create, as `Kind` or `Kind.group`.
        cluster_scoped_kinds: BTreeSet<KindName>,
        /// The other namespaces that templates may create objects in.
        target_namespaces: BTreeSet<NamespaceName>,
    }
}

choice! {
    /// What a template is rendered for.
    pub enum TemplateScope or Namespace {
        Namespace = "namespace",
        Tenant = "tenant",
    }

    /// What can be copied.
    pub enum CopyKind {
        Secret = "Secret",
        ConfigMap = "ConfigMap",
    }
}

text! {
    /// The name of a template. It has no dot, because a dot separates it from the version in the
    /// record's name.
    pub struct TemplateName like DNS_LABEL checked by dns_label;
    /// The version of a template.
    pub struct TemplateVersion
        checked by |text| dns_subdomain(text).and_then(|()| crate::names::label_value(text));
    /// The name of a parameter.
    pub struct ParameterName checked by parameter_name;
    /// A kind, with or without its group.
    pub struct KindName checked by kind_name;
}

fn parameter_name(text: &str) -> Result<(), Invalid> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        invalid!(
            "{text:?} is not the name of a parameter, which has only letters, digits and \"_\""
        );
    }
    if BUILT_IN.iter().any(|built_in| built_in.eq_ignore_ascii_case(text)) {
        invalid!("{text} is built in, and the provider sets it; choose another name");
    }
    Ok(())
}

fn kind_name(text: &str) -> Result<(), Invalid> {
    let (kind, group) = text.split_once('.').unwrap_or((text, "any"));
    if !kind.starts_with(|first: char| first.is_ascii_uppercase())
        || !kind.bytes().all(|byte| byte.is_ascii_alphanumeric())
    {
        invalid!(
            "{text:?} is not a kind such as \"ClusterRole\" or \"ClusterIssuer.cert-manager.io\""
        );
    }
    dns_subdomain(group)
}

impl Spec for Template {
    const KIND: Kind = Kind::new(API_VERSION, "Template", "templates");
    const TYPE_NAME: &str = "tenancy_template";
    const IDENTITY: &[&str] = &["name", "version"];

    fn record_name(&self) -> String {
        Self::id(&self.name, self.version.as_deref()).name
    }

    fn name_of(document: &Value) -> Option<String> {
        Some(Self::id(document["name"].as_str()?, document["version"].as_str()).name)
    }
}

impl Template {
    /// The address of the record of the template `name` at `version`.
    pub fn id(name: &str, version: Option<&str>) -> ObjectId {
        Self::KIND.named(&crate::words::join([name].into_iter().chain(version), "."))
    }

    fn check_for_tenant(&self, decoder: &mut Decoder) {
        if !self.copy.is_empty() {
            decoder.error_at(
                "copy",
                "a copy goes into each namespace; put it into a template without `scope`",
            );
        }
        for parameter in self.parameter.iter().filter(|it| TENANT_LISTS.contains(&it.name.as_str()))
        {
            let message =
                format!("{} is built in with this `scope`; choose another name", parameter.name);
            decoder.error_at("parameter", message);
        }
    }

    fn check_together(&self, decoder: &mut Decoder) {
        if self.scope == TemplateScope::Tenant {
            self.check_for_tenant(decoder);
        }
        let mut names = BTreeSet::new();
        for duplicate in self.parameter.iter().filter(|parameter| !names.insert(&parameter.name)) {
            decoder
                .error_at("parameter", format!("{} is declared twice; keep one", duplicate.name));
        }
        let is_secret = |object: &Value| object["kind"] == "Secret" && object["apiVersion"] == "v1";
        decoder.within(PathStep::Field("manifests".into()), |decoder| {
            for (index, manifest) in self.manifests.iter().enumerate() {
                if manifest.objects().iter().any(is_secret) {
                    let message = "it has a Secret, which plans and the record would show; move \
                                   it to `sensitive_manifests`";
                    decoder.within(PathStep::Index(index), |decoder| {
                        decoder.error(message);
                        Some(())
                    });
                }
            }
            Some(())
        });
    }
}

impl Parameter {
    fn check(&self, decoder: &mut Decoder) {
        match (&self.validation, &self.value) {
            (Some(pattern), Some(value)) if !pattern.matches(value) => {
                decoder.error_at(
                    "value",
                    format!("{value:?} does not match its own validation, {pattern}"),
                );
            }
            (Some(pattern), _) if !pattern.is_anchored() => decoder.warn_at(
                "validation",
                format!(
                    "it is not anchored, so any value that has a match in it passes; write \
                     ^({pattern})$"
                ),
            ),
            _ => {}
        }
    }
}

impl Helm {
    /// Whether `chart` is a path on the machine that applies the template.
    pub fn is_local(&self) -> bool {
        self.repository.is_none() && !self.chart.contains("://")
    }

    fn check(&self, decoder: &mut Decoder) {
        let is_exact = |version: &String| {
            let core = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
            core.split('.').count() == 3
                && core.split('.').all(|number| number.parse::<u64>().is_ok())
                && !version.contains(' ')
        };
        let has_versions = self.repository.is_some() || self.chart.starts_with("oci://");
        match (has_versions, &self.version) {
            (true, version) if !version.as_ref().is_some_and(is_exact) => {
                decoder.error_at(
                    "version",
                    "give an exact one, such as \"1.2.3\", so that every run renders the same \
                     chart",
                );
            }
            (false, Some(_)) => decoder.error_at(
                "version",
                "only a chart from a `repository` or an oci:// address has one to choose",
            ),
            _ => {}
        }
        for (field, address) in
            [("chart", Some(&self.chart)), ("repository", self.repository.as_ref())]
        {
            let authority = address.and_then(|url| url.split_once("://")?.1.split('/').next());
            if authority.is_some_and(|authority| authority.contains('@')) {
                decoder.error_at(
                    field,
                    "it has credentials, which the record would show; log in with helm instead",
                );
            }
        }
    }
}

impl TemplatePermissions {
    pub fn allows_cluster_scoped(&self, kind: &str, group: &str) -> bool {
        self.cluster_scoped_kinds.contains(kind)
            || self.cluster_scoped_kinds.contains(format!("{kind}.{group}").as_str())
    }
}

impl CopyKind {
    pub fn kind(self) -> Kind {
        match self {
            Self::Secret => Kind::SECRET,
            Self::ConfigMap => Kind::CONFIG_MAP,
        }
    }
}
