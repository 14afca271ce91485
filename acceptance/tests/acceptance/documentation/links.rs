//! Every link works in the repository, and those of `docs/` also in the two registries.

use std::path::Path;

use xtask::workspace;

use super::page::{Page, README};

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = Page::all_in("docs")
        .into_iter()
        .chain([README, "CHANGELOG.md", "CONTRIBUTING.md"].map(Page::read));
    let mut anchors_checked = 0;
    for page in pages {
        for link in relative_links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let here = Path::new(&page.path);
            let target = if file.is_empty() { here.to_owned() } else { here.with_file_name(file) };
            assert!(workspace::root().join(&target).exists(), "{} links to {link}", page.path);
            if !anchor.is_empty() {
                let known = anchors(&Page::read(target.to_str().unwrap()));
                assert!(known.contains(&anchor.to_owned()), "{} links to {link}", page.path);
                anchors_checked += 1;
            }
        }
    }
    assert!(anchors_checked > 0, "no link to a heading was found");
}

/// The registries publish only `docs/`, and serve each page without its `.md`. The OpenTofu
/// registry takes that ending off a link only if the link has no slash, and it calls the folder
/// `data-sources` `datasources`. Both serve `index.md` from a level above the other pages. So the
/// one relative link that works everywhere is `page.md`, between two pages of one subfolder.
#[test]
fn a_published_page_links_only_to_pages_of_its_own_folder() {
    for page in Page::all_in("docs") {
        // The OpenTofu registry finds the links to rewrite line by line.
        for line in page.prose.lines() {
            let is_wrapped = line.split_once("](").is_some_and(|(text, _)| !text.contains('['));
            assert!(!is_wrapped, "{}: keep the link on one line: {line}", page.path);
        }
        for link in relative_links(&page) {
            let file = Path::new(link.split('#').next().unwrap());
            let is_sibling = !link.contains('/') && file.extension() == Some("md".as_ref());
            assert!(
                link.starts_with('#') || (is_sibling && page.path != "docs/index.md"),
                "{} links to {link}, which a registry cannot follow; name it without a link",
                page.path
            );
        }
    }
}

#[test]
fn every_guide_is_in_a_group_and_in_the_readme() {
    let readme = Page::read(README);
    for page in Page::all_in("docs/guides") {
        let group = page.prose.lines().find_map(|line| line.strip_prefix("subcategory: "));
        let group = format!("| **{}** |", group.unwrap_or_default().trim_matches('"'));
        let rows = readme.prose.split_once(&group).and_then(|(_, it)| it.split("| **").next());
        let link = format!("]({})", page.path);
        assert!(rows.is_some_and(|it| it.contains(&link)), "the README lacks {link} after {group}");
    }
}

fn relative_links(page: &Page) -> impl Iterator<Item = &str> {
    let links = page.prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    links.filter(|link| !link.contains("://"))
}

/// The anchors of the headings, spelt as GitHub spells them.
fn anchors(page: &Page) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    page.prose.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}
