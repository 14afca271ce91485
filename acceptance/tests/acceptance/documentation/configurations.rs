//! Every `terraform` block of the README and the guides is valid and formatted.

use acceptance::{Program, Scene, on_both_clis};

use super::page::{Configuration, Page, README};

/// Each block becomes a module, with what its page has declared before it, so that one run of the
/// CLI checks them all. An error names the page and the block by the module's folder.
fn every_block_is_valid_and_formatted(scene: &Scene) {
    let root = scene.root();
    let mut calls = Vec::new();
    for page in Page::all_in("docs/guides").into_iter().chain([Page::read(README)]) {
        assert!(!page.has("hcl") && !page.has("tf"), "{}: mark HCL as `terraform`", page.path);
        for block in &page.blocks {
            if let Some(name) = block.file_name() {
                root.file(name, &block.text);
            }
        }
        let mut configuration = Configuration::before(&page);
        let blocks = page.blocks.iter().filter(|block| block.language == "terraform");
        for (block, number) in blocks.zip(1..) {
            configuration.paste(&block.text);
            let hcl = configuration.text();
            if is_too_new(scene, &hcl) {
                continue;
            }
            let module = format!("{}-block-{number}", page.path.replace(['/', '.'], "-"));
            root.file(&format!("{module}/main.tf"), &hcl);
            calls.push(format!("module \"{module}\" {{\n  source = \"./{module}\"\n}}\n"));
        }
    }
    assert!(calls.len() >= 15, "only {} blocks were found", calls.len());

    root.write(&calls.join("\n")).run("get").exits(0);
    root.run("validate").exits(0);
    root.run("fmt -check -recursive").exits(0);
}

/// Whether `hcl` uses something that the guides say this version of the CLI lacks.
fn is_too_new(scene: &Scene, hcl: &str) -> bool {
    let without_removed: &[&str] = match scene.cli {
        Program::Tofu => &["1.9."],
        _ => &["1.5.", "1.6."],
    };
    let lacks_removed = without_removed.iter().any(|old| scene.cli.version().starts_with(old));
    // The oldest versions that are tested lack both.
    ((hcl.contains("removed {") || hcl.contains("_wo =")) && lacks_removed)
        || (hcl.contains("provider::") && !scene.cli_has_functions())
}

on_both_clis!(every_block_is_valid_and_formatted);
