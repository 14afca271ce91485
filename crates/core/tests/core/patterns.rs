use tenancy_core::pattern::Pattern;

#[test]
fn what_go_refuses_or_reads_otherwise_is_refused() {
    for text in [
        "a**",
        "a++",
        "a{1001}",
        "(a{50}){50}",
        "a{01}",
        "[a[b]]",
        "[a&&b]",
        "[a--b]",
        "[--a]",
        r"\pL",
        r"\u0041",
        "(?x)a",
        "(?-u:a)",
        r"\<a",
        r"\b{start}",
        "(?P<a.b>c)",
    ] {
        assert!(regex::Regex::new(text).is_ok(), "Rust itself refuses {text}");
        let error = text.parse::<Pattern>().unwrap_err().to_string();
        assert!(error.contains("is not RE2 syntax"), "{text}: {error}");
    }
}

#[test]
fn a_pattern_is_anchored_only_if_every_branch_is() {
    for (text, anchored) in [
        ("^a$", true),
        ("^(a|b)$", true),
        ("^a$|^b$", true),
        ("^a|b$", false),
        ("^a", false),
        ("(?m)^a$", false),
    ] {
        assert_eq!(text.parse::<Pattern>().unwrap().is_anchored(), anchored, "{text}");
    }
}
