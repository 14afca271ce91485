//! The checks of the level `baseline`.

use serde_json::Value;

use super::{Fault, Inspection, is_on, is_outside};
use crate::model::PodSecurityLevel;
use crate::object::{elements, entries};
use crate::problem::PathStep;

/// The capabilities that container runtimes grant anyway.
const CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
pub const PROFILES: &[&str] = &["RuntimeDefault", "Localhost"];

/// The allowed sysctls, each with the version that first allows it.
const SYSCTLS: &[(&str, u16)] = &[
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

/// At the `level` `restricted`, it leaves out the checks that stricter ones replace.
pub fn check(pod: &mut Inspection<'_>, level: PodSecurityLevel) {
    let is_baseline = level == PodSecurityLevel::Baseline;
    the_host(pod);
    profiles(pod);
    for container in pod.containers() {
        let context = container.context();
        if is_on(&context["privileged"]) {
            pod.report("privileged", container, "securityContext.privileged", "remove it");
        }
        if is_outside(&context["procMount"], &["Default"])
            && !(is_baseline && pod.spares_user_namespace())
        {
            pod.report("procMount", container, "securityContext.procMount", "remove it");
        }
        let adds =
            elements(&context["capabilities"]["add"]).iter().any(|it| is_outside(it, CAPABILITIES));
        if adds && (is_baseline || !pod.is_since(22)) {
            let remedy = "add only capabilities that a container has by default";
            pod.report(
                "non-default capabilities",
                container,
                "securityContext.capabilities.add",
                remedy,
            );
        }
    }
    for part in pod.spec_and_containers() {
        if is_baseline && is_outside(&part.context()["seccompProfile"]["type"], PROFILES) {
            pod.report(
                "seccompProfile",
                part,
                "securityContext.seccompProfile.type",
                "set it to RuntimeDefault",
            );
        }
    }
    for volume in pod.each("volumes").filter(|it| is_baseline && !it.body["hostPath"].is_null()) {
        pod.report(
            "hostPath volumes",
            volume,
            "hostPath",
            "use an emptyDir or a PersistentVolumeClaim",
        );
    }
    for sysctl in elements(&pod.spec().context()["sysctls"]) {
        let allowed = SYSCTLS.iter().find(|(name, _)| sysctl["name"] == *name);
        if allowed.is_none_or(|(_, minor)| !pod.is_since(*minor)) {
            pod.report(
                "forbidden sysctls",
                pod.spec(),
                "securityContext.sysctls",
                "set only safe sysctls",
            );
            break;
        }
    }
}

fn the_host(pod: &mut Inspection<'_>) {
    const HANDLERS: [&str; 5] = [
        "livenessProbe",
        "readinessProbe",
        "startupProbe",
        "lifecycle.postStart",
        "lifecycle.preStop",
    ];
    let spec = pod.spec();
    for field in
        ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|it| is_on(&spec.body[it]))
    {
        pod.report("host namespaces", spec, field, "remove it");
    }
    for container in pod.containers() {
        // On the host's network, every port becomes a host port.
        let is_on_host = |port: &Value| {
            is_on(&spec.body["hostNetwork"])
                || !(port["hostPort"].is_null() || port["hostPort"] == 0)
        };
        if elements(&container.body["ports"]).iter().any(is_on_host) {
            pod.report("hostPort", container, "ports", "remove hostPort, and use a Service");
        }
        for field in HANDLERS {
            let handler = field.split('.').fold(container.body, |parent, it| &parent[it]);
            let has_host =
                ["httpGet", "tcpSocket"].iter().any(|it| is_outside(&handler[it]["host"], &[""]));
            if has_host && pod.is_since(34) {
                pod.report("probe or lifecycle host", container, field, "remove its host");
            }
        }
    }
    for part in pod.spec_and_containers() {
        if is_on(&part.context()["windowsOptions"]["hostProcess"]) {
            pod.report(
                "hostProcess",
                part,
                "securityContext.windowsOptions.hostProcess",
                "remove it",
            );
        }
    }
}

fn profiles(pod: &mut Inspection<'_>) {
    const APP_ARMOR: &str = "forbidden AppArmor profile";
    const SELINUX_TYPES: &[&str] = &["", "container_t", "container_init_t", "container_kvm_t"];
    for part in pod.spec_and_containers() {
        if is_outside(&part.context()["appArmorProfile"]["type"], PROFILES) {
            pod.report(
                APP_ARMOR,
                part,
                "securityContext.appArmorProfile.type",
                "set it to RuntimeDefault",
            );
        }
        let options = &part.context()["seLinuxOptions"];
        let has_other_type = is_outside(&options["type"], SELINUX_TYPES)
            && !(options["type"] == "container_engine_t" && pod.is_since(31));
        if has_other_type || ["user", "role"].iter().any(|it| is_outside(&options[it], &[""])) {
            let remedy = "remove user and role, and keep to the type container_t";
            pod.report("seLinuxOptions", part, "securityContext.seLinuxOptions", remedy);
        }
    }
    for (key, profile) in entries(&pod.pod.body["metadata"]["annotations"]) {
        if key.starts_with("container.apparmor.security.beta.kubernetes.io/")
            && is_outside(profile, &["", "runtime/default"])
            && !profile.as_str().is_some_and(|it| it.starts_with("localhost/"))
        {
            let field = pod.pod.path("metadata.annotations").join(PathStep::Key(key.clone()));
            pod.faults.push(Fault {
                reason: APP_ARMOR,
                field,
                remedy: "set it to runtime/default",
            });
        }
    }
}
