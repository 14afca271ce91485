//! Chromium with its driver: from PATH, else from Debian's packages.

use std::path::PathBuf;

use anyhow::Result;

use super::{debian, on_path};

pub struct Chromium {
    pub browser: PathBuf,
    /// The command line that starts the driver, which the browser gets its environment from.
    pub driver: Vec<String>,
}

pub fn find() -> Result<Chromium> {
    if let Some((browser, driver)) = on_path("chromium").next().zip(on_path("chromedriver").next())
    {
        return Ok(Chromium { browser, driver: vec![driver.display().to_string()] });
    }
    let tree = debian::tree("chromium", &["chromium", "chromium-driver", "fonts-inter"])?;
    let root = tree.display();
    let fonts = format!(
        "<fontconfig><dir>{root}/usr/share/fonts</dir><cachedir>{root}/cache</cachedir></fontconfig>"
    );
    std::fs::write(tree.join("fonts.conf"), fonts)?;
    let libraries = format!("{root}/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let driver = [
        "env".to_owned(),
        format!("LD_LIBRARY_PATH={libraries}:{libraries}/pulseaudio:{root}/usr/lib/chromium"),
        format!("FONTCONFIG_FILE={root}/fonts.conf"),
        format!("{root}/usr/bin/chromedriver"),
    ];
    Ok(Chromium { browser: tree.join("usr/lib/chromium/chromium"), driver: driver.into() })
}

/// Chromium does not start as root with its sandbox.
pub fn needs_no_sandbox() -> bool {
    #[cfg(target_os = "linux")]
    return rustix::process::geteuid().is_root();
    #[cfg(not(target_os = "linux"))]
    false
}
