//! `tenancy convert`: converts the objects of Stakater's Multi-Tenant Operator (MTO) to HCL.
//!
//! Each object is converted on its own, through a [`Source`]. [`Platform`] then checks the
//! resources against each other, and writes them with references between them.

mod config;
mod labels;
pub mod misspelling;
mod platform;
mod source;
mod template;
mod tenant;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenancy_core::manifest::flatten;
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Template, TemplateInstance, Tenant};
use tenancy_core::object::group_of;
use tenancy_core::problem::Path;
use tenancy_core::schema::{Declared, Decoder};
use tenancy_core::words;
use tenancy_core::yaml::{Document, Scalars};

use self::misspelling::IntendedType;
use self::platform::{Platform, Resource, ResourceType};
use self::source::{Note, Source, path};
use crate::input::{Input, Unusable};

/// MTO's API group.
pub const MTO: &str = "tenantoperator.stakater.com";
/// The API group of MTO's templates, in releases where a separate operator handles them.
const MTO_TEMPLATES: &str = "templates.stakater.com";
const GROUPS: [&str; 2] = [MTO, MTO_TEMPLATES];

const KINDS: [&str; 7] = [
    "Tenant",
    "Quota",
    "IntegrationConfig",
    "Template",
    "TemplateInstance",
    "TemplateGroupInstance",
    "ClusterTemplateInstance",
];

const EXAMPLES: &str = "\
Each field without a counterpart, and each default that differs, is reported on standard error.
Exit status: 0 if the HCL is valid, 1 if it needs the fixes that are reported, 2 if the input
cannot be used, and then nothing is printed.

Examples:
  tenancy convert --adopt gitops/prod/tenant-operator-config > tenants.tf
  kubectl get tenants.tenantoperator.stakater.com -o yaml | tenancy convert";

/// Turn the objects of Stakater's Multi-Tenant Operator into HCL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Convert {
    /// YAML or JSON files, and folders of them; - or none for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take over the tenants' namespaces if they exist already
    #[arg(long)]
    adopt: bool,
}

/// What has been read so far.
#[derive(Default)]
struct Conversion {
    resources: Vec<Resource>,
    notes: Vec<Note>,
    /// How many objects were skipped because they are not MTO's.
    others: usize,
}

impl Convert {
    pub fn run(self) -> Result<ExitCode> {
        Input::ensure_any(&self.paths)?;
        let mut conversion = Conversion::default();
        let read = Input::expand(&self.paths)
            .into_iter()
            .map(|input| conversion.read(&input?, self.adopt));
        let unusable: Vec<_> = read.filter_map(Result::err).collect();
        ensure!(unusable.is_empty(), "{}", words::join(unusable, "\nerror: "));
        let Conversion { resources, mut notes, others } = conversion;
        if resources.is_empty() {
            report(&mut notes);
            anyhow::bail!(
                "the input has nothing of {MTO} or {MTO_TEMPLATES} that can be converted"
            );
        }

        let mut platform = Platform::new(resources)?;
        platform.allow_copies(&mut notes);
        platform.check_selectors(&mut notes);
        platform.check_namespaces(&mut notes);
        crate::output::print(&platform.hcl(&mut notes))?;
        if others > 0 {
            eprintln!("note: passed over {} of other API groups", words::count(others, "object"));
        }
        for difference in platform.differences(self.adopt) {
            eprintln!("note: {difference}");
        }
        report(&mut notes);
        Ok(u8::from(notes.iter().any(|it| it.is_error)).into())
    }
}

/// The arguments that MTO's IntegrationConfig `object`, at `place` in `document`, converts to.
pub fn config_arguments(document: &Document, place: &Path, object: &Value) -> Value {
    let mut source = Source::new("", document, place, object);
    config::config(&mut source);
    IntegrationConfig::block().typed(&source.arguments)
}

fn report(notes: &mut Vec<Note>) {
    // Print errors last, where they do not scroll out of sight.
    notes.sort_by_key(|note| (note.is_error, note.clone()));
    notes.dedup();
    for Note { file, line, text, is_error } in notes {
        eprintln!("{}: {file}:{line}: {text}", if *is_error { "error" } else { "warning" });
    }
}

impl Conversion {
    fn read(&mut self, input: &Input, adopt: bool) -> Result<(), Unusable> {
        // Parse twice. An argument is read as text unless its schema says otherwise, but a
        // template's manifests must be read as Kubernetes reads them.
        let file = input.name();
        let bytes = input.bytes()?;
        let texts = input.parse(&bytes, Scalars::Text)?;
        let typed = input.parse(&bytes, Scalars::Kubernetes)?;
        for (document, typed) in texts.iter().zip(&typed) {
            for ((place, object), (_, typed)) in flatten(&document.value).zip(flatten(&typed.value))
            {
                let mut source = Source::new(&file, document, &place, &object);
                self.object(&mut source, &typed, adopt);
                self.notes.append(&mut source.notes);
            }
        }
        Ok(())
    }

    fn object(&mut self, source: &mut Source<'_>, typed: &Value, adopt: bool) {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|field| typed[field].as_str().unwrap_or_default().trim());
        let is_mto = GROUPS.contains(&group_of(api_version));
        let resource = match kind {
            "Tenant" if is_mto => {
                convert_resource::<Tenant>(ResourceType::Tenant, source, |source| {
                    tenant::tenant(source, adopt);
                })
            }
            "Quota" if is_mto => {
                convert_resource::<Quota>(ResourceType::Quota, source, tenant::quota)
            }
            "IntegrationConfig" if is_mto => {
                convert_resource::<IntegrationConfig>(ResourceType::Config, source, config::config)
            }
            "Template" if is_mto => {
                convert_resource::<Template>(ResourceType::Template, source, |source| {
                    template::template(source, typed);
                })
            }
            "TemplateInstance" | "TemplateGroupInstance" | "ClusterTemplateInstance" if is_mto => {
                convert_resource::<TemplateInstance>(ResourceType::Instance, source, |source| {
                    template::instance(source, kind == "TemplateInstance");
                })
            }
            _ => return self.report_unconverted(source, api_version, kind),
        };
        self.resources.push(resource);
    }

    /// Reports an object that is not converted, or counts it if it has nothing to do with MTO.
    fn report_unconverted(&mut self, source: &mut Source<'_>, api_version: &str, kind: &str) {
        let group = group_of(api_version);
        let whole = &Path::default();
        let intended = misspelling::intended_type(group, kind, &GROUPS, &KINDS);
        let tenant = source.get(&path("metadata.labels"))[labels::TENANT].as_str();
        match (intended, tenant) {
            _ if GROUPS.contains(&group) && (intended.is_some() || !kind.is_ascii()) => {
                let hint = words::did_you_mean(kind, KINDS);
                source.error(whole, &format!("there is no kind {kind:?}{hint}"));
            }
            (Some(intended), _) if intended.kind == kind => {
                let text =
                    format!("there is no group {group:?}; did you mean {:?}?", intended.group);
                source.error(whole, &text);
            }
            (Some(IntendedType { group: meant_group, kind: meant_kind }), _) => {
                let text = format!("there is no kind {kind:?} of {group:?}");
                source
                    .error(whole, &format!("{text}; did you mean {meant_kind} of {meant_group}?"));
            }
            _ if api_version.is_empty() && KINDS.contains(&kind) => {
                source.error(whole, "it has no apiVersion, and is left out");
            }
            (_, Some(tenant)) if kind == "Namespace" => {
                let advice =
                    "if that does not list it, add it to `without_tenant_prefix` and `adopt`";
                source.note(whole, &format!("its label gives it to tenant {tenant}; {advice}"));
            }
            _ if api_version.to_lowercase().contains("stakater")
                || (api_version.is_empty() && !kind.is_empty()) =>
            {
                let text = format!("the kind {kind:?} of {api_version:?} has no counterpart");
                source.note(whole, &format!("{text}, and is left out"));
            }
            _ => self.others += 1,
        }
    }
}

/// Runs `convert` to fill in a resource's arguments. Then reports the fields of `source` that are
/// left over, and the problems of the resource.
fn convert_resource<S: Spec>(
    ty: ResourceType,
    source: &mut Source<'_>,
    convert: impl FnOnce(&mut Source<'_>),
) -> Resource {
    convert(source);
    source.report_remaining();
    let mut arguments = S::block().typed(&source.arguments);
    let mut selector_keys = BTreeSet::new();
    labels::rewrite_under("selector", &mut arguments, &mut |selector| {
        selector_keys.extend(labels::keys_of(selector).map(String::from));
    });
    let mut decoder = Decoder::default();
    S::check(&arguments, &mut decoder);
    for problem in decoder.into_problems() {
        source.report(&problem);
    }
    Resource {
        ty,
        block: S::block(),
        arguments,
        origin: source.note_at(&Path::default(), ""),
        selector_keys,
    }
}
