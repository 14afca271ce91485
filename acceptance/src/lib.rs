//! The harness of the acceptance tests: real CLIs, the built provider, and a real control plane.
//!
//! The harness enforces the invariants, so that a test states only its own scenario. Every apply
//! runs with only the ClusterRole `tenancy-apply`, every plan with only `tenancy-plan`, and an
//! apply is followed by a plan that must be empty. A missing program fails the run.
//!
//! Tests share one control plane. In everything that a test writes or reads, the word `TEAM` stands
//! for a name that is unique to that test.

mod alias;
mod backup;
mod kube;
mod output;
mod root;
mod scene;
mod spare;

pub use xtask::control_plane::User;
pub use xtask::programs::Program;

pub use self::backup::Backup;
pub use self::kube::Kube;
pub use self::output::Output;
pub use self::root::Root;
pub use self::scene::{Scene, built};

/// Makes each `fn(&Scene)` a test on OpenTofu, for behaviour that does not depend on the CLI. After `alone:`,
/// each gets its own control plane.
#[macro_export]
macro_rules! on_one_cli {
    ($($tests:tt)*) => { $crate::module_of_tests!(one: $($tests)*); };
}

/// As [`on_one_cli`], for the tests that `cargo xtask test` runs only with `--all` or by name.
#[macro_export]
macro_rules! slow {
    ($($tests:tt)*) => { $crate::module_of_tests!(slow: $($tests)*); };
}

/// Makes each `fn(&Scene)` a test on each CLI. After `slow_on_terraform:`, the repeat on Terraform is [`slow`].
#[macro_export]
macro_rules! on_both_clis {
    ($($always:ident),* $(,)? $(; slow_on_terraform: $($seldom:ident),+ $(,)?)?) => {
        mod tofu {
            $($crate::test_on!(Tofu, shared, $always);)*
            $($($crate::test_on!(Tofu, shared, $seldom);)+)?
        }
        mod terraform {
            $($crate::test_on!(Terraform, shared, $always);)*
            $(mod slow {
                $($crate::test_on!(Terraform, shared, $seldom, super::super::$seldom);)+
            })?
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! module_of_tests {
    ($module:ident: $($shared:ident),* $(,)? $(; alone: $($alone:ident),+ $(,)?)?) => {
        mod $module {
            $($crate::test_on!(Tofu, shared, $shared);)*
            $($($crate::test_on!(Tofu, alone, $alone);)+)?
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! test_on {
    ($cli:ident, $scene:ident, $test:ident) => {
        $crate::test_on!($cli, $scene, $test, super::$test);
    };
    ($cli:ident, $scene:ident, $name:ident, $test:path) => {
        #[test]
        fn $name() {
            $test(&$crate::Scene::$scene($crate::Program::$cli));
        }
    };
}

/// Waits up to a minute until `holds` is true, for changes that a controller or a cache makes
/// asynchronously.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(std::time::Duration::from_mins(1), what, holds);
}

/// As [`eventually`], with another `limit`.
#[track_caller]
pub fn within(limit: std::time::Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + limit;
    while !holds() {
        assert!(std::time::Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

/// The number in the variable `TENANCY_TEST_<name>`, which scales a test up, or else `default`.
pub fn setting(name: &str, default: u64) -> u64 {
    let name = format!("TENANCY_TEST_{name}");
    std::env::var(&name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}
