//! The time of a request, in CEL.
//!
//! An admission policy has no clock. But the API server stamps a new object with its `creationTimestamp`, and
//! an update with a time in `managedFields`, before any policy sees either. A client can add stamps or clear
//! them all, but cannot backdate the one that its own write gets.
//!
//! Every stamp is a whole second in UTC, so the later one is the greater text.

/// CEL for whether the request is known to have been stamped. An update that only removes fields is not, so its
/// latest stamp may be old.
pub(super) const IS_STAMPED: &str = "variables.isStamped";

/// How far the clocks of a cluster's API servers may differ. A stamp that is so much older than its namespace
/// comes from a bad clock.
const SKEW: &str = "5m";

/// The lists and maps that Kubernetes tracks as a whole, so that any change of one is stamped.
const ATOMIC: [&str; 4] = ["args", "command", "nodeSelector", "tolerations"];
/// The API server changes this annotation after it has stamped an update.
const UNSTAMPED: &str = "deprecated.daemonset.template.generation";

/// The variables that the other expressions here read.
pub(super) fn variables() -> Vec<(String, String)> {
    // An update through a subresource, such as a pod's `ephemeralcontainers`, keeps the old stamps.
    let stamps = format!(
        "[request.operation == 'CREATE' ? [string(object.metadata.creationTimestamp)] : \
         request.?subResource.orValue('') != '' ? [] : \
         object.metadata.?managedFields.orValue([]).map(f, string(f.?time.orValue('')))]\
         .map(all, all.exists(t, t >= string(timestamp(dyn(namespaceObject.metadata).creationTimestamp) - \
         duration('{SKEW}'))) ? all : [])[0]"
    );
    let without_time = "' cannot be used, because this request has no stamp of its time' + \
        (size(variables.stamps) > 0 ? '; change an annotation in the same update' : '')";
    let all =
        [("stamps", stamps), ("isStamped", is_stamped()), ("withoutTime", without_time.into())];
    all.map(|(name, expression)| (name.to_owned(), expression)).into()
}

/// CEL for whether the request is known to come before `time`.
pub(super) fn is_before(time: &str) -> String {
    format!("size(variables.stamps) > 0 && variables.stamps.all(t, t < {time})")
}

/// CEL for whether the request is known to come at `time` or later.
pub(super) fn is_not_before(time: &str) -> String {
    format!("variables.stamps.exists(t, t >= {time})")
}

/// CEL cannot recurse, so this looks for a new or changed field where updates mostly have one: in the metadata,
/// the spec and the data of the object and of its pod template, and in its containers. Each of `p`, `q` and `m` is
/// a part of the new object with the same part of the old.
fn is_stamped() -> String {
    let pair = |[new, old]: [&str; 2], path: &str| {
        let path = path.replace('.', ".?");
        format!("[{new}.?{path}.orValue({{}}), {old}.?{path}.orValue({{}})]")
    };
    let pairs = |of: [&str; 2], paths: &[&str]| {
        paths.iter().map(|path| pair(of, path)).collect::<Vec<_>>().join(", ")
    };
    let templates =
        pairs(["object", "oldObject"], &["spec.template", "spec.jobTemplate.spec.template"]);
    let parts =
        pairs(["p[0]", "p[1]"], &["metadata.labels", "metadata.annotations", "spec", "data"]);
    let resources = pairs(["q[0]", "q[1]"], &["resources.limits", "resources.requests"]);
    format!(
        "request.operation == 'CREATE' || [[object, oldObject], {templates}].exists(p, ([{parts}] + \
         p[0].?spec.?containers.orValue([]).map(c, \
         [c, (p[1].?spec.?containers.orValue([]).filter(o, o.name == c.name) + [dyn({{}})])[0]])).exists(q, \
         q[0].?env.orValue([]).exists(e, has(e.value) && !(e in q[1].?env.orValue([]))) || \
         [q, {resources}].exists(m, m[0].exists(k, k != '{UNSTAMPED}' && m[0][?k] != m[1][?k] && \
         (k in {ATOMIC:?} || (type(m[0][k]) != map && type(m[0][k]) != list))))))"
    )
}
