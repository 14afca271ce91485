//! Tests of the `tenancy` commands that need no cluster.

#![cfg(test)]

mod capsule;
mod check;
mod check_all;
mod convert;
mod discover;
mod environments;
mod render;
mod workspaces;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

/// Runs `tenancy` in a folder of `files`. Returns its exit status, and its standard output followed
/// by its standard error.
fn tenancy(files: &[(&str, &str)], arguments: &str, input: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenancy"));
    command.args(arguments.split_whitespace()).current_dir(&folder);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // Ignore a failed write: the command may have exited without reading its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
fn assert_ends(outcome: &(i32, String), status: i32, phrase: &str) {
    assert!(
        outcome.0 == status && outcome.1.contains(phrase),
        "no {phrase:?} with status {status} in {}:\n{}",
        outcome.0,
        outcome.1
    );
}

#[test]
fn it_has_a_version_completions_and_an_example_for_each_command() {
    assert_ends(&tenancy(&[], "--version", ""), 0, env!("CARGO_PKG_VERSION"));
    assert_ends(&tenancy(&[], "completions bash", ""), 0, "--default-storage-class");
    let (_, help) = tenancy(&[], "--help", "");
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|command| *command != "help").collect();
    assert!(commands.contains(&"convert"), "{help}");
    for command in commands {
        assert_ends(&tenancy(&[], &format!("{command} --help"), ""), 0, "Example");
    }
}
