//! The report in Chromium. The pages and their pictures stay in `target/tmp/report`, to be looked at.

use std::path::{Path, PathBuf};

use acceptance::{Program, Root, Scene, User};
use serde_json::{Value, json};

use super::fixture::{self, MARKUP};
use super::webdriver::{Browser, ENTER, TAB};

const DESKTOP: (u32, u32) = (1360, 1120);
const PHONE: (u32, u32) = (360, 1600);
/// A4 less its margins.
const PAPER: (u32, u32) = (680, 1000);

/// The lowest contrast between any text and what is behind it, as WCAG 2 defines that.
const CONTRAST: &str = r"Math.min(...all('body *').filter((it) => it.checkVisibility() && it.firstChild?.nodeType === 3).map((it) => {
    const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((part) => part / 255)
        .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    let behind = it;
    while (getComputedStyle(behind).backgroundColor === 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
    const ratio = light(getComputedStyle(it).color) / light(getComputedStyle(behind).backgroundColor);
    return Math.max(ratio, 1 / ratio);
}))";

fn folder() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("report");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn write(scene: &Scene, root: &Root<'_>, name: &str, command: &str) -> PathBuf {
    let file = folder().join(name);
    std::fs::write(&file, &scene.tenancy(root, User::Planner, command).exits(0).stdout).unwrap();
    file
}

/// The text of the cells in one `column` of a table, in the rows that can be seen.
fn shown(browser: &Browser, table: &str, column: usize) -> Value {
    let rows = format!("all('table[aria-label=\"{table}\"] tbody tr')");
    browser.eval(&format!(
        "{rows}.filter((it) => it.checkVisibility()).map((it) => it.cells[{column}].textContent)"
    ))
}

#[test]
#[ignore = "needs Chromium; `cargo xtask reports` runs it"]
fn the_page_works_on_a_phone_in_the_dark_on_paper_and_by_keyboard() {
    let scene = &Scene::alone(Program::Tofu);
    let root = &fixture::platform(scene);
    fixture::store_last_month(scene);
    fixture::store_this_month(scene);
    fixture::add_trouble(scene, root);
    let browser = &Browser::start(scene);
    browser.open(&write(scene, root, "platform.html", "report"));
    fits_every_medium(browser, "platform");
    sorts_and_filters_by_keyboard(browser);

    fixture::add_markup(scene);
    for (name, command) in [("markup", "report"), ("tenant", "report --tenant payments")] {
        let file = write(scene, root, &format!("{name}.html"), command);
        browser.log("performance");
        browser.open(&file);
        assert_eq!(
            browser.eval("[all('img, #injected').length, document.title === 'run']"),
            json!([0, false])
        );
        let cells = browser.eval("all('td').map((it) => it.textContent)");
        assert!(
            cells.as_array().unwrap().iter().filter(|it| **it == MARKUP).count() >= 2,
            "{cells}"
        );
        let mut requests = browser.log("performance");
        requests.retain(|it| it.contains("\"Network.requestWillBeSent\""));
        assert!(
            matches!(&requests[..], [only] if only.contains(&format!("{name}.html"))),
            "{requests:?}"
        );
        fits_every_medium(browser, name);
    }
    assert_eq!(browser.log("browser"), [""; 0]);
}

fn fits_every_medium(browser: &Browser, name: &str) {
    let overflowing = "[document.documentElement, ...all('.table')].filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent.slice(0, 60))";
    let mut backgrounds = Vec::new();
    for (look, size, scheme) in
        [("light", DESKTOP, "light"), ("dark", DESKTOP, "dark"), ("phone", PHONE, "light")]
    {
        browser.emulate(size, "screen", scheme);
        browser.save(&folder().join(format!("{name}-{look}.png")));
        assert_eq!(browser.eval(overflowing), json!([]), "{name}, {look}");
        let contrast = browser.eval(CONTRAST).as_f64().unwrap();
        assert!(contrast >= 4.5, "{name}, {look}: {contrast}");
        backgrounds.push(browser.eval("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    browser.emulate(PAPER, "print", "dark");
    browser.save(&folder().join(format!("{name}.pdf")));
    assert_eq!(browser.eval(overflowing), json!([]), "{name}, on paper");
    let on_paper = "[all('tr').every((it) => it.checkVisibility()), all('nav')[0].checkVisibility(), getComputedStyle(document.body).color]";
    assert_eq!(browser.eval(on_paper), json!([true, false, "rgb(26, 31, 43)"]));
    browser.emulate(DESKTOP, "screen", "light");
}

fn sorts_and_filters_by_keyboard(browser: &Browser) {
    let go_to = |text: &str, section: &str| {
        let is_there = format!(
            "document.activeElement.textContent.startsWith('{text}') && document.activeElement.closest('#{section}') !== null"
        );
        let is_reached = (0..300).any(|_| {
            browser.press(TAB);
            browser.eval(&is_there) == true
        });
        assert!(is_reached, "Tab does not reach {text}");
    };
    assert_eq!(browser.eval("all('section')[0].id"), "attention");
    assert_eq!(shown(browser, "Needs attention", 0)[0], "critical");

    // As text, 1,024.00 would come before 256.00.
    let table = "A month like this moment";
    browser.eval(&format!("all('table[aria-label=\"{table}\"] button')[0].focus()"));
    browser.press(&[TAB, ENTER].concat());
    assert_eq!(shown(browser, table, 1), json!(["1,024.00", "256.00", "256.00", "256.00"]));
    browser.press(ENTER);
    assert_eq!(shown(browser, table, 1), json!(["256.00", "256.00", "256.00", "1,024.00"]));
    assert_eq!(
        browser.eval("document.activeElement.parentElement.getAttribute('aria-sort')"),
        "ascending"
    );

    let table = "Within a tenant, with the platform, and outwards";
    let count = || shown(browser, table, 0).as_array().unwrap().len();
    assert_eq!(count(), 10);
    go_to("Show all", "network");
    browser.press(ENTER);
    assert!(count() > 10);

    browser.press("/PROD search");
    assert_eq!(shown(browser, "Namespaces", 1), json!(["search-prod"]));
    browser.save(&folder().join("platform-filtered.png"));
}
