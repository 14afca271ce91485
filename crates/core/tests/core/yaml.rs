use serde_json::{Value, json};
use tenancy_core::problem::{Path, PathStep};
use tenancy_core::yaml::{self, Scalars};

fn values(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let documents = yaml::decode(bytes).and_then(|text| yaml::parse(&text, Scalars::Kubernetes));
    Ok(documents.map_err(|it| it.to_string())?.into_iter().map(|it| it.value).collect())
}

#[test]
fn one_document_is_the_same_however_it_was_saved() {
    let text = "# comment\n---\n---\na: é\nb: |\n  x\n...\n";
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let marked = format!("\u{feff}{text}");
    for bytes in [
        text.into(),
        marked.clone().into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        format!("---\n{marked}").into(),
        br#"{"a": "\u00e9",	"b": "x\n"}"#.into(),
    ] {
        assert_eq!(values(&bytes), Ok(vec![json!({ "a": "é", "b": "x\n" })]));
    }
    assert_eq!(
        values(br#"{"a": "\ud83d\ude00"} {"a": 2}"#),
        Ok(vec![json!({ "a": "😀" }), json!({ "a": 2 })])
    );
}

#[test]
fn scalars_mean_what_they_do_to_kubectl_or_stay_text() {
    let text = "[no, On, 0644, 0x1f, 1_000, 1e3, 1.10, 089, 1.2.3, '5', !!str 6, ~, 12:30]";
    let as_kubectl =
        json!([false, true, 420, 31, 1000, 1000, 1.1, 89, "1.2.3", "5", "6", null, "12:30"]);
    assert_eq!(values(text.as_bytes()), Ok(vec![as_kubectl]));
    let as_text = &yaml::parse(text, Scalars::Text).unwrap()[0].value;
    assert_eq!([&as_text[0], &as_text[2], &as_text[6]], ["no", "0644", "1.10"]);
}

#[test]
fn anchors_and_merges_keep_their_lines() {
    let text = "z: &base\n  image: a\n  name: x\nlist:\n- 1\n- <<: *base\n  name: y2\n";
    let document = &yaml::parse(text, Scalars::Kubernetes).unwrap()[0];
    assert_eq!(document.value["list"][1], json!({ "image": "a", "name": "y2" }));
    let second = Path::default().fields("list").join(PathStep::Index(1));
    assert_eq!(["image", "name", "absent"].map(|it| document.line(&second.fields(it))), [2, 7, 6]);
}

#[test]
fn what_is_ambiguous_or_endless_is_refused_with_its_line() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let bomb = "a0: &a0 x\n".to_owned() + &(1..20).map(level).collect::<String>();
    for (text, expected) in [
        (b"a: 1\nb: 2\na: 3".to_vec(), "line 3: the key \"a\" has two values"),
        (b"a: 1\nb: [2".to_vec(), "this is not YAML or JSON"),
        (b"a: 1\nb: \xe9".to_vec(), "line 2: this is not UTF-8"),
        (b"a\0:\0 \x001\0".to_vec(), "line 1: this is not UTF-8"),
        (b"a: 1\n\0b: 2".to_vec(), "line 2: this is not UTF-8"),
        (b"a: {{ .Values.a }}".to_vec(), "render it first"),
        (b"a: !Ref b".to_vec(), "no custom tags"),
        (b"a: &a [*a]".to_vec(), "inside its own anchor"),
        ("- ".repeat(150).into(), "nested more than 100 deep"),
        (bomb.into(), "expand too far"),
    ] {
        let error = values(&text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_no_break_space_is_named_where_it_changes_the_meaning() {
    let stray = |text: &str| match yaml::parse(&text.replace('~', "\u{a0}"), Scalars::Kubernetes) {
        Ok(documents) => documents[0].stray_space().map(ToString::to_string),
        Err(error) => Some(error.to_string()),
    };
    for text in [
        "a: 1\nb:~2\nc: 3",
        "a: 1\nb:~2",
        "---\na:~1\nb: 2",
        "a:\n  b:~2\n  # comment\n  c: 3",
        "a:\n  b:~2",
        "a: 1\nb~: 2",
        "a:\n~~b: 2",
        "a:\n-~b: 2",
        "{\n\"a\":~1}",
    ] {
        let error = stray(text).unwrap_or_default();
        assert!(error.starts_with("line 2: there is a no-break space (U+00A0)"), "{text}: {error}");
    }
    for text in ["a: 10~km", "a: Note~:~x", "a: |\n  b:~2", "- 'b:~2'", "a: 1 # b:~2"] {
        assert_eq!(stray(text), None, "{text}");
    }
}

#[test]
fn the_keys_and_values_in_memory_are_limited() {
    // Aliases make two million values of a short text, and the comment pays for their expansion.
    let document = format!("a: &a [{}]\nb: [{}]\n", "~,".repeat(999), "*a,".repeat(2000));
    let text = format!("#{}\n{document}---\n{document}", " ".repeat(26 << 20));
    let error = yaml::parse(&text, Scalars::Kubernetes).err().unwrap();
    assert_eq!(error.to_string(), "line 6: it has more than 4 million keys and values; split it");
    assert_eq!(yaml::for_each(&text, Scalars::Kubernetes, drop), Ok(()));
}
