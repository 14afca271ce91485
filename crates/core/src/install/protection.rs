//! The policies that keep members from changing what the provider manages. RBAC alone would let
//! them: the `admin` role may delete NetworkPolicies and RoleBindings.
//!
//! The policies admit whoever may update Tenant records, privileged users, and Kubernetes' own
//! controllers. They read what differs by tenant from the namespace; see [`crate::boundary`].

use super::policy::{Scope, denying, has_label, is_platform, rule};
use super::self_service;
use crate::boundary::Allowance;
use crate::guardrail::cel::{Program, literal};
use crate::keys;
use crate::kinds::{self, ManagedKind};
use crate::object::Object;
use crate::rbac::self_service::CONFINED;

const WRITES: &[&str] = &["CREATE", "UPDATE", "DELETE"];

/// CEL for whether the caller is one of Kubernetes' own controllers.
const IS_CONTROLLER: &str = "\
    request.userInfo.username in ['system:kube-controller-manager', 'system:apiserver'] || \
    request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || \
    request.userInfo.username.startsWith('system:serviceaccount:openshift-infra:')";

/// CEL for whether OpenShift is putting its CA into a ConfigMap that asks for it.
const IS_CA_INJECTION: &str = "\
    request.userInfo.username == 'system:serviceaccount:openshift-service-ca:service-ca' && \
    request.operation == 'UPDATE' && request.resource.resource == 'configmaps'";

/// The account with which OpenShift writes a Namespace for whoever writes its Project. It is a
/// cluster administrator, and the owner of a tenant may delete a Project.
const OPENSHIFT_API_SERVER: &str =
    "system:serviceaccount:openshift-apiserver:openshift-apiserver-sa";

/// CEL for the requests that a policy can skip: any by a controller, and the platform's creation of
/// an object for which `condition` is true. Nearly all requests of an apply are such creations,
/// which add only what is missing.
fn routine_requests(condition: &str) -> String {
    format!(
        "(request.operation == 'CREATE' && {condition} && {}) || {IS_CONTROLLER}",
        is_platform()
    )
}

pub fn objects() -> Vec<Object> {
    [rendered_objects_policy(), template_objects_policy(), scale_policy(), namespaces_policy()]
        .concat()
}

/// A program with the variables that identify the caller, from the annotations of `namespace`.
fn caller_variables(namespace: &str) -> Program {
    let lines = |key: &str| {
        format!(r"variables.marks[?'{key}'].orValue('').split('\n').filter(m, m != '')")
    };
    let is_among = |users: &str, groups: &str| {
        let matches = |name: &str| format!("(m.startsWith('^') ? {name}.matches(m) : {name} == m)");
        format!(
            "{}.exists(m, {}) || {}.exists(m, request.userInfo.?groups.orValue([]).exists(g, {}))",
            lines(users),
            matches("variables.user"),
            lines(groups),
            matches("g")
        )
    };
    let variables = [
        ("marks", format!("{namespace}.metadata.?annotations.orValue({{}})")),
        (
            "tenant",
            format!("string({namespace}.metadata.?labels[?'{}'].orValue(''))", keys::TENANT),
        ),
        ("user", "request.userInfo.username".into()),
        (
            "home",
            "variables.user.startsWith('system:serviceaccount:') ? \
             variables.user.split(':')[2] : ''"
                .into(),
        ),
        ("barred", is_among(keys::DENIED_USERS, keys::DENIED_GROUPS)),
        (
            "privileged",
            format!(
                "{} || (variables.home != '' && {}.exists(m, variables.home.matches(m)))",
                is_among(keys::PRIVILEGED_USERS, keys::PRIVILEGED_GROUPS),
                lines(keys::PRIVILEGED_NAMESPACES)
            ),
        ),
        (
            "exempt",
            format!(
                "!variables.barred && variables.user != '{OPENSHIFT_API_SERVER}' && \
                 (variables.privileged || {})",
                is_platform()
            ),
        ),
    ];
    Program {
        variables: variables.map(|(name, expression)| (name.to_owned(), expression)).into(),
        validations: Vec::new(),
    }
}

impl Program {
    /// Refuses, with `message`, a request that `breaks` the rule, unless its caller is exempt.
    fn forbid(&mut self, breaks: &str, message: &str) {
        let message = format!("'tenant ' + variables.tenant + ': ' + {message}");
        self.validations.push((format!("variables.exempt || !({breaks})"), message));
    }
}

/// Protects the objects in a tenant's namespaces that are of the kinds the provider renders.
fn rendered_objects_policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    // Take the name from the object, because a deletecollection request has no `request.name`.
    program.define("name", "(object == null ? oldObject : object).metadata.name");
    program.define("own", format!("{} + [string(request.namespace)]", list(keys::NAMESPACES, ",")));
    program.forbid(
        // Allow deletes once the namespace is terminating: the namespace controller must remove
        // these objects, or a purge never ends.
        "(variables.name == 'tenancy' || variables.name.matches('^tenancy[-:]')) && \
         !(object == null && has(namespaceObject.metadata.deletionTimestamp))",
        &format!(
            "request.kind.kind + ' ' + variables.name + {}",
            literal(
                " is the platform's, as are all that are named tenancy or tenancy-*; \
                 ask for a change to the tenant"
            )
        ),
    );

    program.define("members", list(keys::MEMBERS, r"\n"));
    program.define(
        "outsiders",
        // The platform's own bindings can have thousands of subjects, and the rule above guards
        // them. They are told by name: the message below is evaluated for every caller, and a
        // message cannot use the authorizer, as `variables.exempt` does.
        "variables.name.startsWith('tenancy-') ? [] : object.?subjects.orValue([]).filter(s, \
         !(oldObject != null && s in oldObject.?subjects.orValue([])) && \
         !(s.kind == 'ServiceAccount' ? \
           s.?namespace.orValue(request.namespace) in variables.own || \
             'ServiceAccount ' + s.namespace + '/' + s.name in variables.members : \
           s.kind + ' ' + s.name in variables.members || variables.own.exists(n, n != '' && \
             (s.kind == 'Group' ? s.name == 'system:serviceaccounts:' + n : \
              s.name.startsWith('system:serviceaccount:' + n + ':')))))",
    );
    program.forbid(
        &format!(
            "request.resource.resource == 'rolebindings' && object != null && !({}) && \
             size(variables.outsiders) > 0",
            may(Allowance::Outsiders)
        ),
        &format!(
            "string(variables.outsiders[0].kind) + ' ' + string(variables.outsiders[0].name) + {}",
            literal(
                " is outside the tenant; roles can be bound to its listed members, \
                 and to service accounts of its namespaces"
            )
        ),
    );

    forbid_open_peers(&mut program, "ingress", "from", Allowance::AnyIngress, keys::INGRESS_PEERS);
    forbid_open_peers(&mut program, "egress", "to", Allowance::AnyEgress, keys::EGRESS_PEERS);

    let protected = kinds::by_group(ManagedKind::namespaced().map(|managed| &managed.kind));
    let requests = protected.iter().map(|(group, resources)| rule(group, resources, WRITES));
    let scope = Scope::in_tenants(requests.collect());
    let except = Some(routine_requests(
        "(object.metadata.name == 'tenancy' || object.metadata.name.startsWith('tenancy-'))",
    ));
    denying("tenancy-protection", &Scope { except, ..scope }, &program)
}

/// Refuses a NetworkPolicy whose `rules` name `peers` that isolation does not admit. The annotation
/// `listed` has those that isolation lists.
fn forbid_open_peers(
    program: &mut Program,
    rules: &str,
    peers: &str,
    allowance: Allowance,
    listed: &str,
) {
    let listed_in_cel = list(listed, ",");
    // Whether the selector of the peer `p` picks only namespaces whose label `key` has a value `v`
    // that `is_admitted`.
    let requires = |key: &str, is_admitted: &str| {
        format!(
            "[p.namespaceSelector.?matchLabels[?'{key}'].orValue('-')].all(v, {is_admitted}) || \
             p.namespaceSelector.?matchExpressions.orValue([]).exists(e, e.key == '{key}' && \
               e.operator == 'In' && e.values.all(v, {is_admitted}))"
        )
    };
    let of_a_tenant = requires(
        keys::TENANT,
        &format!("v == variables.tenant || 'tenant:' + v in {listed_in_cel}"),
    );
    // A policy cannot look a namespace up. So a name alone will do only if no tenant can have it.
    let is_reserved = format!(
        "v.matches('^(default$|kube-|openshift)') || {}.exists(m, m != '' && v.matches(m))",
        list(keys::PRIVILEGED_NAMESPACES, r"\n")
    );
    let any_platform = may(Allowance::PlatformPeers);
    let by_name = requires(
        keys::NAMESPACE_NAME,
        &format!(
            "v in variables.own || 'namespace:' + v in {listed_in_cel} || ({any_platform} && v != '-' && ({is_reserved}))"
        ),
    );
    let of_no_tenant = format!(
        "{any_platform} && p.namespaceSelector.?matchExpressions.orValue([])\
           .exists(e, e.key == '{}' && e.operator == 'DoesNotExist')",
        keys::TENANT
    );
    let is_admitted = format!(
        "has(p.ipBlock) ? 'cidr:' + p.ipBlock.cidr in {listed_in_cel} : \
         (!has(p.namespaceSelector) || {of_a_tenant} || {by_name} || ({of_no_tenant}))"
    );
    let start = literal(&format!(
        "this NetworkPolicy opens {rules} beyond the tenant; give each rule a `{peers}` of pod \
         selectors, or of namespace selectors that require the label {} with the tenant's name",
        keys::TENANT
    ));
    let platform_advice = literal(&format!(
        ". For a namespace of the platform, such as the ingress controller's, add this to its \
         selector: matchExpressions: [{{key: {}, operator: DoesNotExist}}]",
        keys::TENANT
    ));
    let listed_advice = literal(&format!(
        ". It may also name what the annotation {listed} of this namespace lists: a tenant by that \
         label, a namespace by the label {}, or the same cidr",
        keys::NAMESPACE_NAME
    ));
    program.forbid(
        &format!(
            "request.resource.resource == 'networkpolicies' && object != null && !({}) && \
             (oldObject == null || object.spec != oldObject.spec) && \
             object.spec.?{rules}.orValue([])\
               .exists(r, size(r.?{peers}.orValue([])) == 0 || !r.{peers}.all(p, {is_admitted}))",
            may(allowance)
        ),
        &format!(
            "{start} + ({any_platform} ? {platform_advice} : '') + \
             ('{listed}' in variables.marks ? {listed_advice} : '')"
        ),
    );
}

/// CEL for the entries of the namespace's annotation `key`.
fn list(key: &str, separator: &str) -> String {
    format!("variables.marks[?'{key}'].orValue('').split('{separator}')")
}

/// CEL for whether members have `allowance` in the namespace.
fn may(allowance: Allowance) -> String {
    format!("'{allowance}' in {}", list(keys::ALLOWANCES, ","))
}

/// Protects the objects that templates keep in sync. Operators may still add their finalizers and
/// annotations.
fn template_objects_policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    program.define("name", "request.kind.kind + '/' + oldObject.metadata.name");
    let is_marked = |key: &str| {
        format!("oldObject.metadata.?annotations[?'{key}'].orValue('') == variables.name")
    };
    let same_provider_keys = |section: &str| {
        format!(
            "oldObject.metadata.?{section}.orValue({{}}).all(k, !k.startsWith('{}') || \
             object.metadata.?{section}[?k] == oldObject.metadata.?{section}[?k])",
            keys::PREFIX
        )
    };
    let same_content = "[object, oldObject].all(o, \
                        o.all(k, k in ['metadata', 'status'] || object[?k] == oldObject[?k]))";
    // Refuse a new owner reference: deleting that owner would make the garbage collector delete the
    // protected object.
    let same_owners = "object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences";
    // Refuse to ask OpenShift for a CA bundle, which would replace all of a ConfigMap's data.
    let no_new_injection = "!(request.resource.resource == 'configmaps' && [\
        object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})].exists(m, \
        m.exists(k, k.matches('openshift[.]io/inject-.*cabundle$') && \
          m[?k] != oldObject.metadata.?annotations[?k].or(oldObject.metadata.?labels[?k]))))";
    let [protected, shared] = [keys::PROTECTED, keys::SHARED_WITH_OTHERS].map(is_marked);
    program.forbid(
        &format!(
            "({protected} || {shared}) && !has(namespaceObject.metadata.deletionTimestamp) && \
             !(object != null && {} && {} && {same_owners} && \
               ({shared} || ({same_content} && {no_new_injection})))",
            same_provider_keys("labels"),
            same_provider_keys("annotations")
        ),
        &format!(
            "variables.name + ' comes from the template ' + \
             string(oldObject.metadata.?labels[?'{}'].orValue('')) + {}",
            keys::TEMPLATE,
            literal(", which the platform keeps in step; ask for a change to it")
        ),
    );
    // `*` leaves subresources out. These two change a pod's spec, and send the whole pod.
    let resources = ["*", "pods/ephemeralcontainers", "pods/resize"];
    let mut everything = rule("*", &resources, &["UPDATE", "DELETE"]);
    everything["scope"] = "Namespaced".into();
    denying(
        "tenancy-templates",
        &Scope {
            objects: has_label(keys::TEMPLATE),
            except: Some(format!("{IS_CONTROLLER} || {IS_CA_INJECTION}")),
            ..Scope::in_tenants(vec![everything])
        },
        &program,
    )
}

/// Protects the replicas of the workloads that templates keep in sync.
fn scale_policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    program.define(
        "name",
        "request.resource.resource + '.' + request.resource.group + '/' + request.name",
    );
    program.forbid(
        &format!("variables.name in {}", list(keys::FIXED_REPLICAS, ",")),
        &format!(
            "variables.name + {}",
            literal(" comes from a template, which sets its replicas; ask the platform to list spec.replicas in the template's ignore_fields")
        ),
    );
    let scope = Scope::in_tenants(vec![rule("*", &["*/scale"], &["UPDATE"])]);
    denying("tenancy-scale", &Scope { except: Some(IS_CONTROLLER.into()), ..scope }, &program)
}

/// Protects the Namespace objects themselves from members whose custom roles can edit them.
fn namespaces_policy() -> [Object; 2] {
    // Ignore the annotations of a namespace that is not a tenant's yet: anyone may have written
    // them.
    let mut program = caller_variables(&format!(
        "(oldObject != null && oldObject.metadata.?labels[?'{}'].hasValue() ? \
         oldObject : dyn({{'metadata': {{}}}}))",
        keys::TENANT
    ));
    let barred = literal(
        "the platform's namespace_access_policy does not let you change a tenant's namespace",
    );
    program.validations.push(("!variables.barred".into(), barred));
    program.validations.push((
        // Admit a namespace that a tenant's owner creates: the self-service policy checks those.
        format!(
            "variables.exempt || variables.tenant != '' || (oldObject == null && {})",
            self_service::has(CONFINED, "''")
        ),
        literal(&format!("only the platform can give a namespace the label {}", keys::TENANT)),
    ));
    program.forbid(
        &format!("object == null && variables.user == '{OPENSHIFT_API_SERVER}'"),
        &literal(
            "a tenant's namespace cannot be deleted as a Project, because OpenShift does not say \
             who asks; the platform can delete the Namespace",
        ),
    );
    program.forbid("object == null", &literal("only the platform can delete a tenant's namespace"));

    let changed = |section: &str, list: &str| {
        let of = |object: &str| format!("{object}.metadata.?{section}.orValue({{}})");
        let new = of("object");
        let old = of("oldObject");
        format!(
            "({new}.map(k, string(k)) + {old}.map(k, string(k)))\
             .filter(k, {new}[?k] != {old}[?k] && \
             (k.startsWith('{}') || k.startsWith('{}') || \
             k in variables.marks[?'{list}'].orValue('').split(',')))",
            keys::PREFIX,
            keys::POD_SECURITY
        )
    };
    let both = [changed("labels", keys::OWN_LABELS), changed("annotations", keys::OWN_ANNOTATIONS)];
    program.define(
        "changed",
        format!("object == null || oldObject == null ? [] : {}", both.join(" + ")),
    );
    program.forbid(
        "size(variables.changed) > 0",
        &format!(
            "variables.changed[0] + {}",
            literal(" on this namespace is the platform's; ask for a change to the tenant")
        ),
    );
    // Refuse a new owner reference: deleting that owner would make the garbage collector delete the
    // namespace.
    program.forbid(
        "object != null && oldObject != null && \
         object.metadata.?ownerReferences.orValue([]) != \
         oldObject.metadata.?ownerReferences.orValue([])",
        &literal("only the platform can give a tenant's namespace an owner"),
    );

    // Match the subresources, because they can write metadata too. The object selector matches the
    // old labels as well as the new, so removing the tenant label does not evade the policy.
    let resources = ["namespaces", "namespaces/status", "namespaces/finalize"];
    let scope = Scope {
        objects: has_label(keys::TENANT),
        except: Some(routine_requests("true")),
        ..Scope::anywhere(vec![rule("", &resources, WRITES)])
    };
    denying("tenancy-namespaces", &scope, &program)
}
