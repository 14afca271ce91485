//! The two ways to apply a template: a `template` block in one tenant, or a template instance,
//! which can select namespaces of any tenant.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::template::{ParameterName, TemplateName, TemplateVersion};
use super::{API_VERSION, Selector, Spec, Template};
use crate::keys;
use crate::names::{NamespaceName, ObjectName};
use crate::object::{Kind, ObjectId};
use crate::schema::{Decoder, Sensitive, block};

/// Values for a template's parameters.
pub type Arguments = BTreeMap<ParameterName, String>;

block! {
    /// A template for a tenant's namespaces.
    pub struct TemplateBlock {
        /// The template's name.
        name as "template": TemplateName,
        /// The template's version, if it has one.
        version: Option<TemplateVersion>,
        /// The namespaces to apply it to. The default is all of the tenant's, sandboxes too.
        selector: Selector,
        /// Values for the template's parameters.
        parameters: Arguments,
        /// Like `parameters`, but hidden in plans and stored in a Secret.
        sensitive_parameters: Sensitive<Arguments>,
        /// Set it to give `sensitive_parameters_wo`, and change it to have that value written again.
        sensitive_parameters_wo_version since 2: Option<u32>,
        /// With `false`, each object is created once and then left to the tenant. The default is
        /// `true`.
        sync: Option<bool>,
    }

    /// Applies a template to namespaces of any tenant, even one in another Terraform state.
    pub struct TemplateInstance checked by TemplateInstance::check_together {
        /// The instance's name. Changing it replaces the instance.
        name: ObjectName,
        /// The template's name.
        template: TemplateName,
        /// The template's version, if it has one.
        version: Option<TemplateVersion>,
        /// The tenants' namespaces to apply the template to. An empty block selects them all.
        selector: Option<Selector>,
        /// A single tenant namespace to apply the template to, in place of `selector`.
        namespace: Option<NamespaceName>,
        /// Values for the template's parameters.
        parameters: Arguments,
        /// Like `parameters`, but hidden in plans and stored in a Secret.
        sensitive_parameters: Sensitive<Arguments>,
        /// Set it to give `sensitive_parameters_wo`, and change it to have that value written again.
        sensitive_parameters_wo_version since 2: Option<u32>,
        /// With `false`, each object is created once and then left to the tenant. The default is
        /// `true`.
        sync: Option<bool>,
    }
}

impl Spec for TemplateInstance {
    const KIND: Kind = Kind::new(API_VERSION, "TemplateInstance", "templateinstances");
    const TYPE_NAME: &str = "tenancy_template_instance";

    fn record_name(&self) -> String {
        self.name.to_string()
    }
}

impl TemplateBlock {
    pub fn template_id(&self) -> ObjectId {
        Template::id(&self.name, self.version.as_deref())
    }
}

impl TemplateInstance {
    pub fn template_id(&self) -> ObjectId {
        Template::id(&self.template, self.version.as_deref())
    }

    /// Whether the instance applies to a tenant's namespace with these labels.
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        let is_selected = self.selector.as_ref().is_some_and(|selector| selector.matches(labels));
        let name = labels.get(keys::NAMESPACE_NAME);
        let is_named = name.is_some_and(|name| self.namespace.as_deref() == Some(name.as_str()));
        is_selected || is_named
    }

    /// Whether the instance of `document` could apply to a namespace with any of these `labels`,
    /// whatever is wrong with its other arguments. If that cannot be told, it could.
    pub fn may_select(document: &Value, labels: &[BTreeMap<String, String>]) -> bool {
        let aim = json!({
            "name": "any",
            "template": "any",
            "selector": document["selector"],
            "namespace": document["namespace"],
        });
        let instance = Self::read(&aim).ok();
        instance.is_none_or(|instance| labels.iter().any(|labels| instance.selects(labels)))
    }

    fn check_together(&self, decoder: &mut Decoder) {
        if self.selector.is_some() == self.namespace.is_some() {
            decoder.error(
                "give either a `selector` block or a `namespace`; an empty `selector {}` picks \
                 every tenant's namespaces",
            );
        }
    }
}
