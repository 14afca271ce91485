//! Headless Chromium, through its driver on loopback.

use std::net::TcpListener;
use std::path::Path;

use acceptance::{Scene, eventually};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use xtask::api::Api;
use xtask::control_plane::Supervisor;
use xtask::programs::chromium::{self, Chromium};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Api,
    session: String,
    _server: Supervisor,
}

impl Browser {
    pub fn start(scene: &Scene) -> Self {
        let Chromium { browser, driver: mut command } = chromium::find().unwrap();
        let folder = scene.plane().folder().join("chromium");
        std::fs::create_dir(&folder).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        command.push(format!("--port={port}"));
        let server = Supervisor::start(&folder, &[("chromedriver", command)]).unwrap();
        let driver =
            Api::new(&format!("http://127.0.0.1:{port}"), &scene.plane().authority().pem())
                .unwrap();
        eventually("the driver had started", || driver.get("/status").is_ok());
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--hide-scrollbars",
            // With a pipe, the browser ends when its driver does.
            "--remote-debugging-pipe",
        ];
        flags.extend(chromium::needs_no_sandbox().then_some("--no-sandbox"));
        let wanted = json!({
            "goog:chromeOptions": { "binary": browser, "args": flags },
            "goog:loggingPrefs": { "browser": "ALL", "performance": "ALL" },
        });
        let reply = driver
            .send("POST", "/session", &json!({ "capabilities": { "alwaysMatch": wanted } }))
            .unwrap();
        let session = reply.body["value"]["sessionId"]
            .as_str()
            .unwrap_or_else(|| panic!("{}", reply.body))
            .to_owned();
        Self { driver, session, _server: server }
    }

    #[track_caller]
    fn post(&self, path: &str, body: &Value) -> Value {
        let mut reply =
            self.driver.send("POST", &format!("/session/{}/{path}", self.session), body).unwrap();
        assert!(reply.is_ok(), "{}", reply.body);
        reply.body["value"].take()
    }

    fn devtools(&self, command: &str, parameters: &Value) -> Value {
        self.post("goog/cdp/execute", &json!({ "cmd": command, "params": parameters }))
    }

    pub fn open(&self, file: &Path) {
        self.post("url", &json!({ "url": format!("file://{}", file.display()) }));
    }

    /// The value of a JavaScript `expression`, in which `all` finds elements.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        let script =
            format!("const all = (it) => [...document.querySelectorAll(it)]; return {expression};");
        self.post("execute/sync", &json!({ "script": script, "args": [] }))
    }

    /// Presses each of `keys` in turn.
    pub fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({ "type": it, "value": key })));
        self.post("actions", &json!({ "actions": [{ "type": "key", "id": "keys", "actions": strokes.collect::<Value>() }] }));
    }

    /// `media` is `screen` or `print`, and `scheme` is `light` or `dark`.
    pub fn emulate(&self, (width, height): (u32, u32), media: &str, scheme: &str) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", &size);
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.devtools(
            "Emulation.setEmulatedMedia",
            &json!({ "media": media, "features": features }),
        );
    }

    /// Saves what is on the screen as a PNG, or all of the page as a PDF.
    pub fn save(&self, file: &Path) {
        let is_pdf = file.extension().is_some_and(|it| it == "pdf");
        let saved = self.devtools(
            if is_pdf { "Page.printToPDF" } else { "Page.captureScreenshot" },
            &json!({}),
        );
        std::fs::write(file, BASE64_STANDARD.decode(saved["data"].as_str().unwrap()).unwrap())
            .unwrap();
    }

    /// The messages of the log `browser` or `performance` since it was last read.
    pub fn log(&self, name: &str) -> Vec<String> {
        let entries = self.post("se/log", &json!({ "type": name }));
        entries
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["message"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.driver.send("DELETE", &format!("/session/{}", self.session), &Value::Null);
    }
}
