//! What a diff has found, and how it is printed.

use serde_json::{Value, json};
use tenancy_core::compare::{Difference, differences};
use tenancy_core::diff::{Action, Change, Reason};
use tenancy_core::disclosure::{Disclosure, Statement};
use tenancy_core::dry_run::{PriceChange, ResourceRun};
use tenancy_core::impact::{Finding, Impact};
use tenancy_core::install::custom_policy;
use tenancy_core::model::{Policy, Spec};
use tenancy_core::object::ObjectId;
use tenancy_core::refusal::Refusal;
use tenancy_core::warning::Warning;
use tenancy_core::words;

use super::price;
use super::secrets::Secrets;

/// GitHub takes a comment of up to 65,536 characters.
const MAX_MARKDOWN: usize = 60_000;
const PRICE_TITLE: &str = "Monthly price of the quotas";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

/// All that happens to one tenant or policy.
#[derive(Default)]
pub struct Section {
    title: String,
    objects: Vec<ObjectChange>,
    impact: Impact,
    /// Warnings, refusals, and why it could not be previewed.
    notes: Vec<Statement>,
}

struct ObjectChange {
    verb: &'static str,
    id: ObjectId,
    fields: Vec<FieldChange>,
}

enum FieldChange {
    WithValues(Difference),
    Named(String),
}

impl FieldChange {
    fn name(&self) -> &str {
        match self {
            Self::WithValues(difference) => &difference.field,
            Self::Named(name) => name,
        }
    }
}

impl Section {
    pub fn undecided(title: String) -> Self {
        let note = "not previewed: it has or uses values that are not known until apply";
        Self { title, notes: vec![Statement::plain(note)], ..Self::default() }
    }

    pub fn of_others(findings: Vec<Finding>) -> Self {
        let title = String::from("Other namespaces");
        Self { impact: Impact::new(title.clone(), findings), title, ..Self::default() }
    }

    pub fn of_resource(ResourceRun { id, is_destroy, run, warnings }: ResourceRun) -> Self {
        let title = format!("{} {}", id.kind.name, id.name);
        if run.is_undecided {
            return Self::undecided(title);
        }
        let mut objects: Vec<_> =
            run.changes.changes().filter_map(ObjectChange::from_change).collect();
        if id.kind == Policy::KIND {
            let verb = if is_destroy { "delete" } else { "apply" };
            let ids = custom_policy::ids(&id.name);
            objects.extend(ids.map(|id| ObjectChange { verb, id, fields: Vec::new() }));
        }
        let refused = |refusal: Refusal| {
            Statement::new(|it| {
                format!("refused, unless this apply lifts it: {}", refusal.describe(it))
            })
        };
        let warned = |it: Warning| Statement::plain(&format!("{}: {}", it.title, it.detail));
        let refusals = run.refusals.into_iter().flatten().map(refused);
        Self {
            impact: Impact::new(title.clone(), run.impact.findings),
            title,
            objects,
            notes: refusals.chain(warnings.into_iter().map(warned)).collect(),
        }
    }
}

impl ObjectChange {
    /// `None` for a change that writes no object.
    fn from_change(change: &Change) -> Option<Self> {
        let fields = match (&change.action, &change.reason) {
            (Action::Forget(_) | Action::RequireEmpty { .. }, _) => return None,
            (Action::Update { desired, live } | Action::UpdateNamespace { desired, live }, _) => {
                differences(desired, live).into_iter().map(FieldChange::WithValues).collect()
            }
            (_, Reason::Differs(fields)) => {
                fields.iter().cloned().map(FieldChange::WithValues).collect()
            }
            // A template's objects can have secrets anywhere, so only their fields are named.
            (_, Reason::DiffersFromTemplate(fields)) => {
                let named = |statement: &Statement| {
                    let name = statement.text(Disclosure::FieldsOnly).split(": ").next();
                    FieldChange::Named(name.unwrap_or_default().to_owned())
                };
                fields.iter().map(named).collect()
            }
            _ => Vec::new(),
        };
        Some(Self { verb: change.action.verb(), id: change.action.id().clone(), fields })
    }

    fn sign(&self) -> char {
        match self.verb {
            "create" => '+',
            "delete" | "purge" | "queue" => '-',
            _ => '~',
        }
    }
}

pub struct Report<'a> {
    sections: Vec<Section>,
    price: Option<PriceChange>,
    secrets: &'a Secrets,
    disclosure: Disclosure,
}

impl<'a> Report<'a> {
    pub fn new(
        mut sections: Vec<Section>,
        price: Option<PriceChange>,
        secrets: &'a Secrets,
        disclosure: Disclosure,
    ) -> Self {
        sections.retain(|it| {
            !(it.objects.is_empty() && it.notes.is_empty() && it.impact.findings.is_empty())
        });
        sections.sort_by(|left, right| left.title.cmp(&right.title));
        // A price could give away the sensitive amount that it follows from.
        let price = price.filter(|_| !secrets.may_be_anywhere);
        Self { sections, price, secrets, disclosure }
    }

    pub fn to(&self, format: Format) -> String {
        match format {
            Format::Text => self.text(),
            Format::Json => format!("{:#}\n", self.json()),
            Format::Markdown => self.markdown(),
        }
    }

    /// `text` on one line, without any secret.
    fn safe(&self, text: impl std::fmt::Display) -> String {
        let text = self.secrets.hide_in(&text.to_string());
        words::join(
            text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty()),
            " ",
        )
    }

    /// The old and the new value of `field`, if they may be shown.
    fn values(&self, field: &FieldChange) -> Option<[String; 2]> {
        match field {
            FieldChange::WithValues(difference) if !self.secrets.may_be_anywhere => {
                Some(difference.values(self.disclosure)?.map(|it| self.safe(it)))
            }
            FieldChange::WithValues(_) | FieldChange::Named(_) => None,
        }
    }

    fn summary(&self) -> String {
        let count = |of: fn(&Section) -> usize| self.sections.iter().map(of).sum();
        let price = self.price.as_ref().and_then(price::summary).map(|it| format!(" {it}"));
        format!(
            "{} to objects, {} and {}.{}",
            words::count(count(|it| it.objects.len()), "change"),
            words::count(count(|it| it.impact.findings.len()), "finding"),
            words::count(count(|it| it.notes.len()), "note"),
            price.unwrap_or_default(),
        )
    }

    fn price_lines(&self) -> Vec<String> {
        self.price.iter().flat_map(price::lines).map(|it| self.safe(it)).collect()
    }

    fn warning_lines(&self, section: &Section) -> Vec<String> {
        let mut lines = Vec::new();
        for (effect, findings) in section.impact.by_effect() {
            lines.push(format!("! {}", self.safe(effect.headline())));
            lines.extend(findings.iter().map(|it| {
                format!(
                    "    {}: {} (id {})",
                    self.safe(&it.subject),
                    self.safe(it.detail()),
                    self.safe(it.id())
                )
            }));
            lines.push(format!("  {}", Finding::way_out(&findings)));
        }
        lines.extend(
            section.notes.iter().map(|note| format!("! {}", self.safe(note.text(self.disclosure)))),
        );
        lines
    }

    fn object_lines(&self, section: &Section) -> Vec<String> {
        let mut lines = Vec::new();
        for object in &section.objects {
            lines.push(format!("{} {} {}", object.sign(), object.verb, self.safe(&object.id)));
            lines.extend(object.fields.iter().map(|field| match self.values(field) {
                Some([old, new]) => format!("    {}: {old} -> {new}", self.safe(field.name())),
                None => format!("    {}", self.safe(field.name())),
            }));
        }
        lines
    }

    fn text(&self) -> String {
        let section = |section: &Section| {
            let lines = [self.object_lines(section), self.warning_lines(section)].concat();
            format!("{}\n  {}\n\n", self.safe(&section.title), lines.join("\n  "))
        };
        let mut text = words::join(self.sections.iter().map(section), "");
        if let lines @ [_, ..] = &self.price_lines()[..] {
            text.extend([PRICE_TITLE, "\n  ", &lines.join("\n  "), "\n\n"]);
        }
        text + &self.summary() + "\n"
    }

    /// What is harmed comes first, because a long comment is cut short. Every line of a code block
    /// starts with a sign or with four spaces before any user's text, so none can end the block.
    fn markdown(&self) -> String {
        let block = |lines_of: fn(&Self, &Section) -> Vec<String>| {
            let titled = self
                .sections
                .iter()
                .map(|it| (it, lines_of(self, it)))
                .filter(|(_, lines)| !lines.is_empty());
            titled
                .flat_map(|(it, lines)| {
                    [format!("@@ {} @@", self.safe(&it.title))].into_iter().chain(lines)
                })
                .collect::<Vec<_>>()
        };
        let mut room = MAX_MARKDOWN;
        let mut fenced = |lines: Vec<String>| {
            let fits = |line: &&String| {
                room.checked_sub(line.len() + 1).inspect(|left| room = *left).is_some()
            };
            let shown: Vec<_> = lines.iter().take_while(fits).collect();
            let rest = match lines.len() - shown.len() {
                0 => String::new(),
                count => format!(
                    "\n{} more; run `tenancy diff` to see all.\n",
                    words::count(count, "line")
                ),
            };
            (!lines.is_empty())
                .then(|| format!("```diff\n{}\n```\n{rest}", words::join(shown, "\n")))
        };
        let warnings = fenced(block(Self::warning_lines));
        let mut prices = self.price_lines();
        if !prices.is_empty() {
            prices.insert(0, format!("@@ {PRICE_TITLE} @@"));
        }
        let prices = fenced(prices);
        let objects = fenced(block(Self::object_lines)).map(|objects| {
            format!("<details><summary>Objects</summary>\n\n{objects}\n</details>\n")
        });
        let head = format!("### What this does to the cluster\n\n{}\n", self.summary());
        words::join([head].into_iter().chain(warnings).chain(prices).chain(objects), "\n")
    }

    fn json(&self) -> Value {
        let field = |field: &FieldChange| {
            let [old, new] = self.values(field).map_or([None, None], |values| values.map(Some));
            json!({ "field": self.safe(field.name()), "old": old, "new": new })
        };
        let section = |section: &Section| {
            let objects = section.objects.iter().map(|it| {
                json!({ "action": it.verb, "object": self.safe(&it.id), "fields": it.fields.iter().map(field).collect::<Value>() })
            });
            let findings = section.impact.findings.iter().map(|it| {
                json!({
                    "id": self.safe(it.id()),
                    "effect": it.effect.id(),
                    "subject": self.safe(&it.subject),
                    "detail": self.safe(it.detail()),
                    "items": it.items.iter().map(|item| self.safe(item)).collect::<Value>(),
                })
            });
            json!({
                "name": self.safe(&section.title),
                "changes": objects.collect::<Value>(),
                "impact": findings.collect::<Value>(),
                "notes": section.notes.iter().map(|note| self.safe(note.text(self.disclosure))).collect::<Value>(),
            })
        };
        json!({ "resources": self.sections.iter().map(section).collect::<Value>(), "price": self.price.as_ref().map(price::json) })
    }
}
