use proptest::prelude::*;
use tenancy_core::quantity::Quantity;

fn milli(text: &str) -> u128 {
    text.parse::<Quantity>().unwrap().milli()
}

#[test]
fn every_form_has_its_value() {
    for (text, expected) in [
        ("0", 0),
        ("+1", 1000),
        ("1.", 1000),
        (".5", 500),
        ("250m", 250),
        ("1n", 1),
        ("1500u", 2),
        ("1e3", 1_000_000),
        ("1E-3", 1),
        ("1E", 10_u128.pow(21)),
        ("1.1Gi", 1_181_116_006_400),
        ("0.0000001Ki", 1),
        ("9223372036854775807", 9_223_372_036_854_775_807_000),
    ] {
        assert_eq!(milli(text), expected, "{text}");
    }
}

#[test]
fn a_bad_one_comes_with_its_likely_fix() {
    for (text, fix) in [
        ("16GB", r#"did you mean "16Gi" or "16G"?"#),
        ("16 GiB", r#"did you mean "16Gi"?"#),
        ("512mi", r#"did you mean "512Mi"?"#),
        ("4K", r#"did you mean "4Ki" or "4k"?"#),
        ("1,5", r#"did you mean "1.5"?"#),
        ("1,000", r#"did you mean "1000" or "1.000"?"#),
        ("", "write a number"),
        ("Gi", "write a number"),
        ("1.2.3", "write a number"),
        ("-1", "is negative"),
        ("8Ei", "more than the largest"),
        ("1e100", "more than the largest"),
    ] {
        let error = text.parse::<Quantity>().unwrap_err().to_string();
        assert!(error.contains(fix), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_shortest_spelling_reads_back(amount in 0..1_u128 << 40, shift in 0..30_u32) {
        let quantity = Quantity::from_milli(amount << shift);
        prop_assert_eq!(milli(&quantity.to_string()), amount << shift);
    }

    #[test]
    fn suffixes_multiply_and_fractions_round_up(
        whole in 0..100_000_u128,
        fraction in 0..1_000_000_u128,
        (suffix, factor) in prop::sample::select(vec![
            ("", 1_u128), ("k", 1000), ("e6", 1_000_000), ("Ki", 1 << 10), ("Gi", 1 << 30),
        ]),
    ) {
        let millionths = (whole * 1_000_000 + fraction) * factor;
        prop_assert_eq!(milli(&format!("{whole}.{fraction:06}{suffix}")), millionths.div_ceil(1000));
    }

    #[test]
    fn a_suggested_fix_is_a_quantity(text in "[0-9., ]{1,6}[kKmMgGiIbBeE-]{0,3}") {
        if let Err(error) = text.parse::<Quantity>()
            && let Some((_, fixes)) = error.to_string().split_once("did you mean")
        {
            for fix in fixes.split('"').skip(1).step_by(2) {
                prop_assert!(fix.parse::<Quantity>().is_ok(), "{fix}");
            }
        }
    }
}

#[test]
fn the_api_server_stores_a_whole_number_with_the_largest_suffix_of_its_sort() {
    for (written, stored) in [
        ("0.5", "500m"),
        ("1000m", "1"),
        ("2000", "2k"),
        ("1024", "1024"),
        ("1.5Gi", "1536Mi"),
        ("1024Mi", "1Gi"),
        ("1.5Ki", "1536"),
        ("0.5Ki", "512"),
        ("12e5", "1200e3"),
        ("5e-1", "500e-3"),
        ("0Gi", "0"),
    ] {
        assert_eq!(written.parse::<Quantity>().unwrap().canonical(), stored);
    }
}
