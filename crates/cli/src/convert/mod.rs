//! `tenancy convert`: converts the objects of Stakater's Multi-Tenant Operator (MTO) and of
//! Capsule to HCL.
//!
//! Each object is converted on its own, through a [`Source`]. [`Platform`] then checks the
//! resources against each other, and writes them with references between them.

mod capsule;
mod config;
mod labels;
pub mod misspelling;
mod platform;
mod source;
mod supervisor;
mod template;
mod tenant;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenancy_cluster::client::Query;
use tenancy_core::manifest::flatten;
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Template, TemplateInstance, Tenant};
use tenancy_core::object::{Kind, group_of};
use tenancy_core::problem::Path;
use tenancy_core::schema::{Declared, Decoder};
use tenancy_core::words;
use tenancy_core::yaml::{Document, Scalars};

use self::misspelling::IntendedType;
use self::platform::{Platform, Resource, ResourceType};
use self::source::{Note, Source, path};
use self::supervisor::Supervisor;
use crate::connect::Connect;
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
Exit status: 0 if the HCL is valid, 1 if it needs the fixes that are reported or has lost a limit, 2 if the input
cannot be used, and then nothing is printed.

Examples:
  tenancy convert --adopt gitops/prod/tenant-operator-config > tenants.tf
  kubectl get tenants.tenantoperator.stakater.com -o yaml | tenancy convert
  tenancy convert --adopt --cluster capsule/tenants/ > tenants.tf";

/// Turn the objects of Stakater's Multi-Tenant Operator or of Capsule into HCL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Convert {
    /// YAML or JSON files, and folders of them; - or none for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take over the tenants' namespaces if they exist already
    #[arg(long)]
    adopt: bool,
    /// Take the namespaces of Capsule's tenants from the cluster too
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    connect: Connect,
}

/// One input, parsed twice. An argument is read as text unless its schema says otherwise, but a
/// template's manifests must be read as Kubernetes reads them.
struct Parsed {
    file: String,
    texts: Vec<Document>,
    typed: Vec<Document>,
}

impl Parsed {
    fn read(input: &Input) -> Result<Self, Unusable> {
        let bytes = input.bytes()?;
        let texts = input.parse(&bytes, Scalars::Text)?;
        Ok(Self { file: input.name(), texts, typed: input.parse(&bytes, Scalars::Kubernetes)? })
    }
}

/// What has been read so far.
#[derive(Default)]
struct Conversion {
    resources: Vec<Resource>,
    supervisors: Vec<Supervisor>,
    notes: Vec<Note>,
    /// How many objects were skipped because they are not MTO's.
    others: usize,
    capsule: capsule::Related,
    has_capsule: bool,
    has_mto: bool,
}

impl Convert {
    pub async fn run(self) -> Result<ExitCode> {
        Input::ensure_any(&self.paths)?;
        let mut conversion = Conversion::default();
        let (mut inputs, mut unusable) = (Vec::new(), Vec::new());
        for input in Input::expand(&self.paths) {
            match input.and_then(|input| Parsed::read(&input)) {
                Ok(parsed) => inputs.push(parsed),
                Err(error) => unusable.push(error),
            }
        }
        ensure!(unusable.is_empty(), "{}", words::join(unusable, "\nerror: "));
        for (_, object) in inputs.iter().flat_map(|it| &it.texts).flat_map(|it| flatten(&it.value))
        {
            conversion.capsule.note(&object);
        }
        if self.cluster {
            let query = Query::all(&Kind::NAMESPACE).labelled(labels::CAPSULE_TENANT);
            for namespace in self.connect.open()?.client().list(&query).await? {
                conversion.capsule.note(namespace.body());
            }
        }
        for parsed in &inputs {
            conversion.read(parsed, self.adopt);
        }
        let Conversion {
            mut resources, supervisors, mut notes, others, has_capsule, has_mto, ..
        } = conversion;
        if resources.is_empty() {
            report(&mut notes);
            anyhow::bail!(
                "the input has nothing of {MTO} or {MTO_TEMPLATES} that can be converted, and no \
                 Tenant of {}",
                capsule::GROUP
            );
        }

        for supervisor in &supervisors {
            supervisor.add_to(&mut resources, &mut notes);
        }
        let mut platform = Platform::new(resources)?;
        platform.allow_copies(&mut notes);
        platform.check_selectors(&mut notes);
        platform.check_namespaces(&mut notes);
        crate::output::print(&platform.hcl(&mut notes))?;
        if others > 0 {
            eprintln!("note: passed over {} of other API groups", words::count(others, "object"));
        }
        let of_mto = platform.differences().into_iter().filter(|_| has_mto);
        let of_capsule = capsule::DIFFERENCES.into_iter().filter(|_| has_capsule);
        let of_adoption = (platform.has_tenants() && !self.adopt).then_some(
            "Namespaces that exist already are refused. To take them over, pass --adopt.",
        );
        for difference in of_mto.chain(of_capsule).chain(of_adoption) {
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
    fn read(&mut self, Parsed { file, texts, typed }: &Parsed, adopt: bool) {
        for (document, typed) in texts.iter().zip(typed) {
            for ((place, object), (_, typed)) in flatten(&document.value).zip(flatten(&typed.value))
            {
                let mut source = Source::new(file, document, &place, &object);
                self.object(&mut source, &typed, adopt);
                self.notes.append(&mut source.notes);
            }
        }
    }

    fn object(&mut self, source: &mut Source<'_>, typed: &Value, adopt: bool) {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|field| typed[field].as_str().unwrap_or_default().trim());
        let is_mto = GROUPS.contains(&group_of(api_version));
        self.has_mto |= is_mto;
        let resource = match kind {
            "Tenant" if api_version == format!("{}/v1beta2", capsule::GROUP) => {
                self.has_capsule = true;
                convert_resource::<Tenant>(ResourceType::Tenant, source, |source| {
                    self.resources.extend(capsule::tenant(source, typed, &self.capsule, adopt));
                })
            }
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
            "ClusterResourceSupervisor" | "ResourceSupervisor"
                if is_mto || group_of(api_version) == supervisor::GROUP =>
            {
                return self.supervisors.extend(Supervisor::read(source));
            }
            _ if group_of(api_version) == capsule::GROUP
                && self.capsule.has_used(source.get(&Path::default())) =>
            {
                return;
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
            _ if group == capsule::GROUP && kind == "Tenant" => {
                source
                    .error(whole, "only v1beta2 is read; get it from the cluster in that version");
            }
            _ if group == capsule::GROUP && capsule::QUOTA_KINDS.contains(&kind) => {
                let text = "this limit is lost. Only a GlobalResourceQuota without scopes, for just one Tenant of the \
                            input, becomes part of a quota; for several tenants, set a workspace's `budget`";
                source.error(whole, text);
            }
            _ if group == capsule::GROUP && kind == "TenantOwner" => {
                source.note(whole, "it is an owner of no Tenant in the input");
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
                || api_version.contains("clastix")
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
    let arguments = std::mem::take(&mut source.arguments);
    checked::<S>(ty, source, &arguments)
}

/// The resource with these `arguments`, whose problems are reported for `source`.
fn checked<S: Spec>(ty: ResourceType, source: &mut Source<'_>, arguments: &Value) -> Resource {
    let mut arguments = S::block().typed(arguments);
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
