//! Compares the findings of a plan with what its apply has changed.

use std::collections::BTreeSet;

use tenancy_core::keys;
use tenancy_core::model::{all_rules, rule_named};
use tenancy_core::object::entries;

use super::answers::{Answers, Namespace};
use super::arguments::{BLOCKS, HOLE, Says};
use super::configuration::{Configuration, Edit};
use super::traffic::{self, Change, OUTSIDE};
use super::{Finding, Forecast, NextPod};

/// One apply that has succeeded.
pub struct Step<'a> {
    pub forecast: &'a Forecast,
    pub failed: Option<&'a FailedApply>,
    pub before: &'a Answers,
    pub after: &'a Answers,
    pub configurations: [&'a Configuration; 2],
    pub edits: &'a [Edit],
}

/// The first apply of a step's edits, if it has failed.
pub struct FailedApply {
    pub forecast: Forecast,
    pub before: Answers,
}

/// What is wrong with a forecast, and which of its findings are borne out so far.
struct Verdict<'a> {
    step: &'a Step<'a>,
    faults: Vec<String>,
    true_ids: BTreeSet<String>,
}

/// Whether a namespace had a protection at some earlier moment that it lacks after the step.
type IsLost<'a> = &'a dyn Fn(&Namespace) -> bool;

/// One namespace in a step.
#[derive(Clone, Copy)]
struct Subject<'a> {
    name: &'a str,
    old: &'a Namespace,
    /// The namespace before the step's first apply, which is `old` unless that apply has failed.
    settled: &'a Namespace,
    new: &'a Namespace,
}

impl Step<'_> {
    /// Each harm that the forecast does not name, and each of its findings that is false.
    pub fn faults(&self) -> Vec<String> {
        let mut verdict = Verdict { step: self, faults: Vec::new(), true_ids: BTreeSet::new() };
        verdict.deletions();
        verdict.traffic();
        for (name, old, new) in self.before.kept_in(self.after) {
            let settled = self.failed.and_then(|it| it.before.0.get(name)).unwrap_or(old);
            let it = Subject { name, old, settled, new };
            verdict.objects_of_others(it);
            match (old.is_released(), new.is_released()) {
                (false, true) => {
                    let has_workloads = !old.next_pods.is_empty();
                    verdict.expect(
                        &format!("released:{name}:workloads"),
                        has_workloads,
                        has_workloads,
                    );
                }
                (true, true) => verdict.workloads(it),
                (_, false) => {
                    verdict.access(it);
                    verdict.workloads(it);
                    verdict.protection(it);
                }
            }
        }
        let is_advice = |id: &str| {
            ["tight-quota:", "old-object:", "unmatched:", "unconnected:", "not-judged:", "ending:"]
                .iter()
                .any(|it| id.starts_with(it))
        };
        let is_gone = |it: &Finding| {
            self.forecast.purged.iter().any(|name| it.id.contains(&format!("/{name}/")))
        };
        for finding in &self.forecast.findings {
            if !is_advice(&finding.id)
                && !is_gone(finding)
                && !verdict.true_ids.contains(&finding.id)
            {
                verdict.faults.push(format!("false: {}: {}", finding.id, finding.detail));
            }
        }
        verdict.faults
    }
}

impl Subject<'_> {
    /// Whether it had a tenant's settings, and gets another tenant, workspace, environment or kind.
    fn changes_place(self) -> bool {
        let differs = |key| self.old.object.label(key) != self.new.object.label(key);
        self.is_set_up()
            && [keys::TENANT, keys::WORKSPACE, keys::ENVIRONMENT, keys::KIND]
                .into_iter()
                .any(differs)
    }

    fn is_set_up(self) -> bool {
        self.old.object.label(keys::KIND).is_some()
    }
}

impl<'a> Verdict<'a> {
    fn finding(&self, id: &str) -> Option<&'a Finding> {
        self.step.forecast.findings.iter().find(|it| it.id == id)
    }

    /// The finding `id` of the first plan, if its apply has moved the namespace and then failed. The
    /// objects that the namespace has yet to get or lose in its new place are drift in the next plan.
    fn in_first_plan(&self, id: &str, it: Subject<'a>) -> Option<&'a Finding> {
        if !(Subject { old: it.settled, new: it.old, ..it }).changes_place() {
            return None;
        }
        self.step.failed?.forecast.findings.iter().find(|it| it.id == id)
    }

    fn starting_with(&self, prefix: String) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.step.forecast.findings.iter().filter(move |it| it.id.starts_with(&prefix))
    }

    /// Notes whether the finding `id` would be true, and whether the forecast must have it.
    fn expect(&mut self, id: &str, is_true: bool, is_required: bool) {
        if is_true {
            self.true_ids.insert(id.to_owned());
        }
        if is_required && self.finding(id).is_none() {
            self.faults.push(format!("unnamed: {id}"));
        }
    }

    /// The edits that say something of this sort outright about `it`. None does if it changes its place.
    fn edits_that_say(
        &self,
        says: Says,
        it: Subject<'a>,
    ) -> impl Iterator<Item = &'a Edit> + use<'a> {
        self.step.edits.iter().filter(move |edit| {
            edit.says.includes(says)
                && edit
                    .tenant
                    .as_deref()
                    .is_none_or(|name| it.new.object.label(keys::TENANT) == Some(name))
                && !it.changes_place()
        })
    }

    /// Whether a change of this sort needs no finding. All that a namespace gets with its first tenant, or
    /// as it comes back to the one that has released it, is what the configuration says.
    fn is_outright(&self, says: Says, it: Subject<'a>) -> bool {
        let is_back_with_its_tenant = it.old.is_released() && !it.changes_place();
        !it.is_set_up() || is_back_with_its_tenant || self.edits_that_say(says, it).next().is_some()
    }

    fn deletions(&mut self) {
        let Step { before, after, forecast, .. } = self.step;
        let kept: BTreeSet<_> = before.kept_in(after).map(|(name, ..)| name).collect();
        for name in before.0.keys() {
            let (is_gone, is_purged) =
                (!kept.contains(name.as_str()), forecast.purged.contains(name));
            self.expect(&format!("deleted:{name}:preview"), is_gone, is_gone && !is_purged);
            if is_purged && !is_gone {
                self.faults.push(format!("false: {name} is purged"));
            }
            if is_gone && !is_purged {
                // The plan has also judged the namespace as it is until reconcile deletes it.
                let inside = forecast.findings.iter().filter(|it| it.id.contains(name.as_str()));
                self.true_ids.extend(inside.map(|it| it.id.clone()));
            }
        }
    }

    fn objects_of_others(&mut self, it: Subject<'a>) {
        for (id, subjects) in &it.old.of_others {
            let (deleted, emptied) =
                (format!("access:{id}:deleted"), format!("access:{id}:subjects"));
            let left = it.new.of_others.get(id);
            let lost: Vec<_> = subjects
                .iter()
                .filter(|it| left.is_none_or(|left| !left.contains(*it)))
                .cloned()
                .collect();
            let is_named = self.finding(&emptied).is_some_and(|it| it.items == lost);
            self.expect(&emptied, is_named, left.is_some() && !lost.is_empty());
            self.expect(&deleted, left.is_none(), left.is_none() && !is_named);
        }
    }

    fn access(&mut self, it: Subject<'a>) {
        let Subject { name, old, settled, new } = it;
        let in_others = self.starting_with(format!("access:RoleBinding/{name}/"));
        let in_others = in_others.flat_map(|it| {
            let binding = old.of_others.iter().find(|(id, _)| it.id.contains(&format!(":{id}:")));
            binding.into_iter().flat_map(|(_, subjects)| subjects)
        });
        let in_others: BTreeSet<_> = in_others.collect();
        // A member who comes back to a namespace that was released has had a role there before.
        let returns = |subject: &str| {
            old.object.annotation(keys::MEMBERS).unwrap_or_default().lines().any(|it| it == subject)
                && old.rights.get(subject).is_none_or(BTreeSet::is_empty)
        };
        for (effect, changed, harmed) in [
            ("loosened", new.subjects_beyond(old), new.subjects_beyond(settled)),
            ("access", old.subjects_beyond(new), settled.subjects_beyond(new)),
        ] {
            let id = format!("{effect}:{name}:roles");
            let items = self.finding(&id).into_iter().flat_map(|it| &it.items);
            let named: Vec<_> = items.map(|it| it.split_once(" for ").unwrap().1).collect();
            self.expect(
                &id,
                named.iter().all(|it| changed.iter().any(|subject| subject == it)),
                false,
            );
            if self.is_outright(Says::Access, it) {
                continue;
            }
            let earlier = self.in_first_plan(&id, it).filter(|_| effect == "loosened");
            let earlier: Vec<_> = earlier.into_iter().flat_map(|it| &it.items).collect();
            for subject in changed.iter().filter(|it| harmed.contains(it)) {
                if !named.contains(&subject.as_str())
                    && !earlier.iter().any(|it| it.ends_with(&format!(" for {subject}")))
                    && !in_others.contains(subject)
                    && !returns(subject)
                {
                    self.faults.push(format!("unnamed: {id} for {subject}"));
                }
            }
        }
    }

    fn traffic(&mut self) {
        let Step { failed, before, after, .. } = self.step;
        let changes = traffic::changes(before, after);
        let id = |namespace: &str, is_opened, way| {
            format!("traffic:{namespace}:{}-{way}", if is_opened { "opens" } else { "cuts" })
        };
        let peer = |item: &'a String| item.split(" (port").next().unwrap();
        for finding in self.starting_with("traffic:".into()) {
            let is_true = |peer: &str| {
                let is_it = |Change { from, to, is_opened, .. }: &Change| {
                    (from == peer && finding.id == id(to, *is_opened, "from"))
                        || (to == peer && finding.id == id(from, *is_opened, "to"))
                };
                let is_gone = before.0.contains_key(peer) && !after.0.contains_key(peer);
                peer == keys::SYSTEM_NAMESPACE || is_gone || changes.iter().any(is_it)
            };
            self.expect(&finding.id, finding.items.iter().map(peer).all(is_true), false);
        }
        let since_settled = failed.map(|it| traffic::changes(&it.before, after));
        for change in changes.iter().filter(|it| it.is_in_use) {
            let Change { from, to, is_opened, .. } = change;
            let names = |namespace: &str, way, other: &str| {
                let items = self
                    .finding(&id(namespace, *is_opened, way))
                    .into_iter()
                    .flat_map(|it| &it.items);
                items.map(peer).any(|it| {
                    it == other || it == enclosing(other) || (it == OUTSIDE && other.contains('/'))
                })
            };
            let is_harm = since_settled.as_ref().is_none_or(|it| it.contains(change));
            let asks_for = |own, peer| self.lists(own, peer) || self.has_waited_for(own, peer);
            let is_outright = *is_opened && (asks_for(to, from) || asks_for(from, to));
            if is_harm && !is_outright && !names(to, "from", from) && !names(from, "to", to) {
                self.faults.push(format!("unnamed: {change:?}"));
            }
        }
    }

    /// Whether a connection of `namespace` names `peer` already, and a tenant now adopts that. Reconcile opens
    /// the connection then, and not the apply.
    fn has_waited_for(&self, namespace: &str, peer: &str) -> bool {
        let Step { before, after, .. } = self.step;
        let is_held = |it: &Namespace| it.object.label(keys::TENANT).is_some() && !it.is_released();
        let is_adopted = (before.kept_in(after))
            .any(|(name, old, new)| name == peer && !is_held(old) && is_held(new));
        let grants = before.0.get(namespace).into_iter().flat_map(|it| {
            [keys::INGRESS_GRANTS, keys::EGRESS_GRANTS].map(|key| it.object.annotation(key))
        });
        let mut words = grants.flatten().flat_map(str::split_whitespace);
        is_adopted && words.any(|it| it.strip_prefix("namespace:") == Some(peer))
    }

    /// Whether the settings of `namespace` come to list `peer` or its tenant, and neither changes its place.
    fn lists(&self, namespace: &str, peer: &str) -> bool {
        let Step { before, after, .. } = self.step;
        let subject = |name: &str| {
            let (name, old, new) = before.kept_in(after).find(|(kept, ..)| *kept == name)?;
            Some(Subject { name, old, new, settled: old })
        };
        let peer = enclosing(peer);
        let (Some(own), other) = (subject(namespace), subject(peer)) else { return false };
        let name = other.and_then(|it| it.new.object.label(keys::TENANT)).unwrap_or(peer);
        let lists = |it: &Namespace, key| {
            it.object.annotation(key).unwrap_or_default().split([',', ':']).any(|it| it == name)
        };
        let is_new = |key| lists(own.new, key) && !lists(own.old, key);
        let is_granted = |key| {
            let [old, new] =
                [own.old, own.new].map(|it| it.object.annotation(key).unwrap_or_default());
            let mut lines = new.lines().filter(|line| old.lines().all(|it| it != *line));
            lines.any(|line| line.split([' ', ':']).any(|it| it == name))
        };
        let mut edits = self.edits_that_say(Says::Peers, own);
        (edits.any(|it| it.text.contains(&format!("\"{name}\"")))
            || (!own.changes_place()
                && ([keys::INGRESS_PEERS, keys::EGRESS_PEERS].into_iter().any(is_new)
                    || [keys::INGRESS_GRANTS, keys::EGRESS_GRANTS].into_iter().any(is_granted))))
            && !other.is_some_and(Subject::changes_place)
    }

    fn workloads(&mut self, Subject { old, settled, new, .. }: Subject<'a>) {
        // Of several LimitRanges, the API server takes the defaults of any, anew for each pod. A plan
        // says so when they change.
        let is_by_chance = |rule: &str| {
            ["limit-range", "quota"].contains(&rule)
                && new.limit_ranges.len() > 1
                && new.limit_ranges == old.limit_ranges
        };
        for (id, next) in &new.next_pods {
            let prefix = format!("stranded:{id}:");
            let named: Vec<_> =
                self.starting_with(prefix.clone()).map(|it| &it.id[prefix.len()..]).collect();
            for rule in &named {
                let is_refused = match next {
                    NextPod::Refused(_) => true,
                    NextPod::LacksRoom => *rule == "quota",
                    // The pods that will wake take room too.
                    NextPod::Admitted => *rule == "quota" && (old.is_asleep || new.is_asleep),
                };
                // A share of a pool may have been too small, though the pool was not.
                let is_new = *rule == "quota"
                    || settled.limit_ranges.len() > 1
                    || settled.next_pods.get(id) != Some(&NextPod::Refused((*rule).into()));
                self.expect(&format!("{prefix}{rule}"), is_refused && is_new, false);
            }
            let NextPod::Refused(rule) = next else { continue };
            if is_by_chance(rule) {
                continue;
            }
            let has_passed = |it: &Namespace| match it.next_pods.get(id) {
                Some(NextPod::LacksRoom) => rule != "quota",
                verdict => verdict == Some(&NextPod::Admitted),
            };
            let is_it = |name: &&str| {
                name == rule || (rule.is_empty() && all_rules().iter().any(|it| it.id == *name))
            };
            let is_not_judged = self.starting_with(format!("not-judged:{id}:")).next().is_some();
            if has_passed(old) && has_passed(settled) && !is_not_judged && !named.iter().any(is_it)
            {
                self.faults.push(format!("unnamed: {prefix}{rule}"));
            }
        }
    }

    fn protection(&mut self, it: Subject<'a>) {
        let Subject { name, old, settled, new } = it;
        let is_harm = |differs: IsLost<'_>| differs(old) && differs(settled);
        let falls_asleep =
            is_harm(&|it| new.is_asleep && !it.is_asleep) && !self.is_outright(Says::Sleep, it);
        self.expect(
            &format!("asleep:{name}:schedule"),
            new.is_asleep && !old.is_asleep,
            falls_asleep,
        );

        let must_be_named = !self.is_outright(Says::Protection, it);
        let [was_selected, is_selected] = [(0, old), (1, new)].map(|(moment, namespace)| {
            let mut policies = self.step.configurations[moment].of_type("tenancy_policy");
            policies.any(|(_, it)| {
                it["enforcement"] == "deny" && traffic::selects(&it["selector"], namespace.labels())
            })
        });
        let is_frozen = |it: &Namespace| it.object.label(keys::CORDONED).is_some();
        let losses: [(&str, IsLost<'_>); 6] = [
            ("pod-security", &|it| pod_security(new) < pod_security(it)),
            ("freeze", &|it| is_frozen(it) && !is_frozen(new)),
            ("ingress", &|it| is_isolated(it, "ingress") && !is_isolated(new, "ingress")),
            ("egress", &|it| is_isolated(it, "egress") && !is_isolated(new, "egress")),
            ("quota", &|it| !it.caps.is_subset(&new.caps)),
            ("policy/house", &|_| was_selected && !is_selected),
        ];
        let [old_policy, new_policy] =
            self.step.configurations.map(|it| it.of_type("tenancy_policy").next());
        for (aspect, is_lost) in losses {
            let must_be_named = match aspect {
                // An edit of the policy says what it does, wherever a namespace is.
                "policy/house" => must_be_named && old_policy == new_policy,
                "quota" => !self.is_outright(Says::Caps, it),
                _ => must_be_named,
            };
            let id = format!("loosened:{name}:{aspect}");
            let was_named = self.in_first_plan(&id, it).is_some();
            self.expect(&id, is_lost(old), must_be_named && is_harm(is_lost) && !was_named);
        }

        let prefix = format!("loosened:{name}:");
        let mut named = self.starting_with(prefix.clone()).map(|it| &it.id[prefix.len()..]);
        let newly_admitted =
            new.admits.iter().filter(|probe| is_harm(&|it| !it.admits.contains(*probe)));
        let newly_admitted: Vec<_> = newly_admitted.collect();
        if must_be_named
            && old_policy == new_policy
            && !newly_admitted.is_empty()
            && named.all(|it| it == "roles")
        {
            self.faults.push(format!("unnamed: {name} admits {newly_admitted:?}"));
        }
        for finding in self.starting_with(prefix.clone()) {
            let aspect = &finding.id[prefix.len()..];
            let is_guardrail = aspect != "roles" && losses.iter().all(|(it, _)| *it != aspect);
            if is_guardrail && setting(old, aspect) != setting(new, aspect) {
                self.true_ids.insert(finding.id.clone());
            }
        }
    }
}

/// The address block that has `peer` as a part, or else `peer` itself.
fn enclosing(peer: &str) -> &str {
    if peer == HOLE { BLOCKS[0] } else { peer }
}

fn pod_security(namespace: &Namespace) -> usize {
    let level = namespace.object.label("pod-security.kubernetes.io/enforce");
    ["baseline", "restricted"].iter().position(|it| Some(*it) == level).map_or(0, |it| it + 1)
}

fn is_isolated(namespace: &Namespace, direction: &str) -> bool {
    let mut policies = namespace.policies.iter();
    policies.any(|it| {
        entries(&it["podSelector"]).next().is_none() && traffic::rules(it, direction).is_some()
    })
}

/// The label and the annotations that the API server reads for a guardrail, or for `exception/<name>`.
fn setting<'a>(namespace: &'a Namespace, id: &str) -> Vec<Option<&'a str>> {
    if id.starts_with("exception/") {
        return vec![namespace.object.annotation(keys::EXCEPTIONS)];
    }
    let prefix = rule_named(id).unwrap().annotation();
    let annotations = entries(&namespace.object["metadata"]["annotations"]);
    let own = annotations.filter(|(key, _)| key.starts_with(&prefix)).map(|(_, it)| it.as_str());
    own.chain([namespace.object.label(keys::ENFORCEMENT)]).collect()
}
