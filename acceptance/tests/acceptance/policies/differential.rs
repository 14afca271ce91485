//! Wherever the evaluator of CEL gives a verdict, the API server gives the same.
//!
//! Each such expression is one validation of one policy, so a single request tries them all.

use acceptance::{Kube, Scene, eventually};
use serde_json::{Value, json};
use tenancy_core::expression::{Bindings, Expression, FUNCTIONS};

const POD: &str = "Pod/TEAM-cel/x";
const ALL_AGREE: &str = "no verdict differs";

/// Expressions that must get a verdict. `C` is the pod's container, and `L` its labels.
const JUDGED: &str = r#"
    !!true
    ! ! !true
    !(!false) // it's "!!" here
    '!!' == '!' + '!' && '//'.size() == 2
    1 + 2 * 3 - 4 / 3 % 2 == 6 && -7 / 2 == -3 && -7 % 2 == -1 && -(1) == -1 && 0x1f == 31
    '\''.size() == 1 && "\"".size() == 1 && '"' == "\"" && '\\'.size() == 1
    '\a\b\f\n\r\t\v\?\`' == '\x07\x08\x0c\012\u000d\U00000009\x0b?`' && '\xe9' == 'é'
    r'\d+' == '\\d+' && R"a'b" == "a'b"
    size('größe') == 5 && [1].size() == 1 && size(L) == 3 && {}.size() == 0
    'Z' < 'a' && 'é' > 'z' && '\uffff' < '\U00010000'
    L[?'a'] == optional.of('a')
    L[?'a'] == optional.of('b')
    L[?'none'] == optional.none() && L[?'a'] != optional.none()
    L.?none.or(L.?a).value() == 'a' && L.?a.or(L.?none.x).hasValue()
    L.?a.orValue(L.none) == 'a' && L.?none.orValue('b') == 'b'
    has(L.empty) && L.empty == '' && 'empty' in L && !('none' in L)
    has(object.?spec.none) || has(object.?none.spec) || !has(object.?spec.containers)
    object.?spec.none.hasValue() || object.?none.spec.hasValue()
    object.spec.containers[?1].hasValue() || object.spec.containers[?-1].hasValue()
    object.spec.?containers[0].name.orValue('') == 'c' && [?L.?a, ?L.?none] == [dyn('a')]
    oldObject == null && !oldObject.?spec.hasValue() && !has(oldObject.spec) && object != null
    C.env[0].?value.orValue('') == '' && C.?args.orValue([]).all(a, false)
    object.spec.?nodeSelector.orValue({}).size() == 0 && !object.spec.?nodeSelector.a.hasValue()
    !object.spec.?hostPID.orValue(false) && C.ports[0].?hostPort.orValue(0) == 0
    has(C.securityContext) && has(object.spec.volumes[0].emptyDir) && !has(C.workingDir)
    [C.securityContext].all(s, !s.privileged && !s.allowPrivilegeEscalation && !s.runAsNonRoot)
    [C.securityContext].all(s, !s.readOnlyRootFilesystem && s.runAsUser + s.runAsGroup == 0)
    [object.spec].all(s, !s.automountServiceAccountToken && !s.enableServiceLinks)
    [object.spec].all(s, !s.shareProcessNamespace && s.securityContext.fsGroup == 0)
    object.spec.priority == 0 && object.spec.terminationGracePeriodSeconds == 0
    L.none == 'a' || true
    L.none == 'a' && false
    request.dryRun || true
    true || L.none == 'a'
    (true ? L.a : L.none) == 'a' && (false ? L.none : L.a) == 'a'
    [0, 1].all(n, 1 / n == 2)
    [0, 1].exists(n, 1 / n == 1)
    [1, 2].exists_one(n, n > 0) || ![1, 2].exists_one(n, n > 1) || [].exists(n, true)
    [1, 2].map(n, n * 2) == [2, 4] && [1, 2].map(n, n > 1, n * 2) == [4]
    [1, 2, 3].filter(n, n != 2) == [1, 3] && [true, false].filter(b, b && true) == [true]
    [[1], [2]].all(n, n.all(n, n > 0) && size(n) == 1) && [1].all(object, object == 1)
    ['a'].all(ip, ip.startsWith('a')) && ['a'].all(list, list.size() == 1)
    L.all(k, k != '') && L.filter(k, k == 'a') == ['a'] && 'a' in L.map(k, k)
    {'a': [1]} == {'a': [1]} && {'a': 1} != {'b': 1} && {'a': 1}.a == 1 && {'a': 1}['a'] == 1
    C.image.startsWith('ghcr.io/') && C.image.endsWith(':1') && C.image.contains('') && ''.endsWith('')
    'ÀbC'.lowerAscii() == 'Àbc' && 'àbC'.upperAscii() == 'àBC' && '\u00a0 a\n'.trim() == 'a'
    ''.split(',') == [''] && 'a,,b,'.split(',') == ['a', '', 'b', ''] && 'aaa'.split('aa') == ['', 'a']
    'aaa'.replace('aa', 'b') == 'ba' && ['a', 'b'].join() == 'ab' && ['a', 'b'].join('-') == 'a-b'
    'abcb'.indexOf('b') == 1 && 'a'.indexOf('ab') == -1 && 'a'.indexOf('') == 0
    'abc'.substring(3) == '' && 'abc'.substring(1, 2) == 'b' && 'abc'.substring(1, 1) == ''
    int('+07') == 7 && int('-1') == int(-1) && string(-1) + string(true) + string('a') == '-1truea'
    C.image.matches('^ghcr\\.io/[a-z]+:\\d$') && 'a b'.matches('a b') && matches('AB', '(?i)b')
    'a\n'.matches('a$') || 'a\nb'.matches('a.b') || !'a'.matches('^' + L.a)
    sets.contains([1, 2], [2, 2]) && sets.contains([1], []) && !sets.contains([1], [1, 2])
    sets.intersects([1, 2], [3, 2]) && !sets.intersects([1], [])
    quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('999m').isLessThan(quantity('1'))
    quantity('1.5Gi') == quantity('1536Mi') && quantity('1e3').compareTo(quantity('1k')) == 0
    quantity(C.resources.limits.cpu).compareTo(quantity('0.501')) == -1 && dyn(1) == 1
"#;

/// Expressions on which an evaluator can easily differ from Kubernetes. They need get no verdict.
const TRICKY: &str = r#"
    has(C.env[0].value)
    'value' in C.env[0]
    size(C.env[0]) == 1
    C.env[0] == {'name': 'A'}
    C.env[0].?value == optional.none()
    C.env[0].?value.orValue('unset') == 'unset'
    has(C.args) || has(object.spec.nodeSelector)
    has(object.spec.hostPID) || has(C.stdinOnce) || has(C.ports[0].hostPort)
    '\"'.size() == 1
    "\'".size() == 1
    '''a'b'''.size() == 3
    r'a\'.size() == 2
    b'\n'.size() == 1
    --1 == 1
    1 - -1 == 2
    dyn(1) == 1.0 && dyn(1u) == 1
    'é'.matches('^.$')
    '\v'.matches('\\s')
    'éa'.indexOf('a') == 1 && 'éa'.substring(1) == 'a'
    'ab'.split('') == ['a', 'b'] && 'a'.replace('', '-') == '-a-'
    quantity('1n').isLessThan(quantity('2n'))
    quantity('1.1m').isLessThan(quantity('1.2m'))
    quantity('1e-4').isLessThan(quantity('0.0002'))
    quantity('9Ei').isGreaterThan(quantity('8Ei'))
    9223372036854775807 + 1 < 0
    L.map(k, k) == ['a', 'b', 'empty']
    L.map(k, k)[0] == 'a'
    L.map(k, k).join() == 'abempty'
    [0, 1].exists_one(n, 1 / n == 1)
"#;

/// One value of each type and each edge. Every operation is tried on every pair of them.
const OPERANDS: [&str; 13] = [
    "null",
    "true",
    "0",
    "-3",
    "''",
    "L.a",
    "[]",
    "['a']",
    "{}",
    "L",
    "L.?a",
    "L.?none",
    "quantity('1')",
];
const OPERATIONS: [&str; 12] = [
    "$1 == $2",
    "$1 < $2",
    "$1 <= $2",
    "$1 > $2",
    "$1 >= $2",
    "$1 in $2",
    "$1 in [$2]",
    "$1 + $2 != $2",
    "$1[$2] == 'a'",
    "$1[?$2].hasValue()",
    "$1.orValue($2) == $2",
    "$1 || $2",
];

fn pod() -> Value {
    let context = json!({
        "privileged": false, "allowPrivilegeEscalation": false, "runAsNonRoot": false,
        "readOnlyRootFilesystem": false, "runAsUser": 0, "runAsGroup": 0,
    });
    json!({
        "metadata": { "labels": { "a": "a", "b": "b", "empty": "" } },
        "spec": {
            "automountServiceAccountToken": false, "enableServiceLinks": false, "hostPID": false,
            "shareProcessNamespace": false, "priority": 0, "terminationGracePeriodSeconds": 0,
            "nodeSelector": {},
            "securityContext": { "fsGroup": 0 },
            "volumes": [{ "name": "v", "emptyDir": {} }],
            "containers": [{
                "name": "c", "image": "ghcr.io/app:1", "args": [], "stdinOnce": false,
                "env": [{ "name": "A", "value": "" }],
                "ports": [{ "containerPort": 80, "hostPort": 0 }],
                "resources": { "limits": { "cpu": "500m" } },
                "securityContext": context,
            }],
        },
    })
}

fn lines(table: &str) -> impl Iterator<Item = String> {
    table.trim().lines().map(|line| line.trim().to_owned())
}

fn combinations() -> impl Iterator<Item = String> {
    let pairs = OPERANDS.iter().flat_map(|a| OPERANDS.map(|b| (a, b)));
    pairs.flat_map(|(a, b)| {
        OPERATIONS
            .map(|it| it.replace("$1", &format!("dyn({a})")).replace("$2", &format!("dyn({b})")))
    })
}

/// A validation that the API server gives the evaluator's verdict on `case`, or why there is none.
fn validation(case: &str, bindings: &Bindings) -> Result<Value, String> {
    let source = [("C", "object.spec.containers[0]"), ("L", "object.metadata.labels")].iter().fold(
        case.to_owned(),
        |source, (short, long)| {
            let before = [".", "[", ")", " "].map(|next| (format!("{short}{next}"), next));
            before.iter().fold(source, |it, (old, next)| it.replace(old, &format!("{long}{next}")))
        },
    );
    let expression: Expression = source.parse().unwrap_or_else(|error| panic!("{case}: {error}"));
    let verdict = expression.holds(bindings).map_err(|cause| format!("{case}: {cause}"))?;
    let message = format!("the API server does not give {verdict} for {case}");
    Ok(json!({ "expression": format!("({source}\n) == {verdict}"), "message": message }))
}

pub fn run(scene: &Scene) {
    for function in FUNCTIONS {
        assert!(JUDGED.contains(&format!("{function}(")), "no case calls {function}");
    }
    let object = Kube::object(POD, pod());
    let bindings = Bindings::new([("object", &object), ("oldObject", &Value::Null)]);
    let mut validations: Vec<_> =
        lines(JUDGED).map(|case| validation(&case, &bindings).unwrap()).collect();
    let others = lines(TRICKY).chain(combinations());
    validations.extend(others.filter_map(|case| validation(&case, &bindings).ok()));
    assert!(validations.len() > 400, "only {} cases have a verdict", validations.len());
    // The API server names the first validation that fails.
    validations.push(json!({ "expression": "false", "message": ALL_AGREE }));

    let kube = &scene.kube;
    kube.create("Namespace/TEAM-cel", json!({ "metadata": { "labels": { "cel": "yes" } } }));
    let pods = json!({
        "apiGroups": [""], "apiVersions": ["*"], "resources": ["pods"], "operations": ["CREATE"],
    });
    let constraints = json!({ "resourceRules": [pods], "namespaceSelector": { "matchLabels": { "cel": "yes" } } });
    let policy = json!({ "spec": { "matchConstraints": constraints, "validations": validations } });
    kube.create("ValidatingAdmissionPolicy/cel", policy);
    let binding = json!({ "spec": { "policyName": "cel", "validationActions": ["Deny"] } });
    kube.create("ValidatingAdmissionPolicyBinding/cel", binding);
    eventually("the policy was in force", || !kube.dry_run(POD, &pod()).is_ok());
    let reply = kube.dry_run(POD, &pod());
    assert!(reply.message().ends_with(ALL_AGREE), "{}", reply.message());
}
