//! Chooses the proxy for a server, by the rules of Go's `httpproxy` package, which kubectl uses.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use super::ConnectError;
use super::settings::Route;

pub struct Proxy {
    /// Without credentials, and with its port. The scheme is `http`, `https` or `socks5`.
    pub address: Uri,
    /// A user name and a password.
    pub login: Option<(String, String)>,
}

/// The proxy for requests to `target`, if any. `variable` looks up an environment variable.
pub fn choose(
    route: &Route,
    target: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, ConnectError> {
    let in_either_case = |name: &str| {
        [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|it| !it.is_empty())
    };
    let (source, url) = match route {
        Route::Direct => return Ok(None),
        Route::Proxy(url) => ("`proxy_url`, or the kubeconfig's proxy-url,", Some(url.clone())),
        Route::Environment => {
            let name = if is_https(target) { "HTTPS_PROXY" } else { "HTTP_PROXY" };
            let no_proxy = in_either_case("NO_PROXY").unwrap_or_default();
            (name, in_either_case(name).filter(|_| !is_exempt(target, &no_proxy)))
        }
    };
    // The URL is not quoted, because it may hold a password.
    let invalid = || {
        ConnectError::Unusable(format!(
            "{source} is not the URL of a proxy; write it as http://HOST:PORT, https://HOST:PORT \
             or socks5://HOST:PORT, and percent-encode any password"
        ))
    };
    url.map(|url| parse(&url).ok_or_else(invalid)).transpose()
}

pub fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default();
    host == "localhost" || ip_address(host).is_some_and(|address| address.is_loopback())
}

fn parse(url: &str) -> Option<Proxy> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
    let (scheme, default_port) = match scheme.to_lowercase().as_str() {
        "http" => ("http", 80),
        "https" => ("https", 443),
        "socks5" | "socks5h" => ("socks5", 1080),
        _ => return None,
    };
    let (login, rest) = split_login(rest);
    let (host, port) = split_port(rest.split(['/', '?', '#']).next()?);
    let port: u16 = if port.is_empty() { default_port } else { port.parse().ok()? };
    let address = format!("{scheme}://{host}:{port}").parse().ok().filter(|_| !host.is_empty())?;
    Some(Proxy { address, login })
}

/// Splits the user name and the password off a URL without its scheme.
pub fn split_login(url: &str) -> (Option<(String, String)>, &str) {
    let Some((login, rest)) = url.rsplit_once('@') else { return (None, url) };
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    (Some((decode(user), decode(password))), rest)
}

/// Splits `host:port` or `[address]:port`. The port is empty if there is none, as in `::1`.
fn split_port(text: &str) -> (&str, &str) {
    let split = text.rsplit_once(':');
    split.filter(|(host, _)| host.ends_with(']') || !host.contains(':')).unwrap_or((text, ""))
}

fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// Whether `target` is this machine, or matches an entry of `no_proxy`. An entry that makes no
/// sense, such as `<local>`, matches nothing.
fn is_exempt(target: &Uri, no_proxy: &str) -> bool {
    if is_loopback(target) {
        return true;
    }
    let host = target.host().unwrap_or_default();
    let address = ip_address(host);
    let host = host.to_lowercase();
    let port = target.port_u16().unwrap_or(if is_https(target) { 443 } else { 80 }).to_string();
    no_proxy.to_lowercase().split(',').map(str::trim).any(|entry| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (pattern, only_port) = split_port(entry);
        let host_matches = match address {
            Some(address) => ip_address(pattern) == Some(address),
            None => is_in_domain(&host, pattern),
        };
        entry == "*" || (host_matches && (only_port.is_empty() || only_port == port))
    })
}

/// `corp.test` covers that name and all below it. `.corp.test` and `*.corp.test` cover only those
/// below it.
fn is_in_domain(host: &str, pattern: &str) -> bool {
    match pattern.strip_prefix("*.").or_else(|| pattern.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !pattern.is_empty() && format!(".{host}").ends_with(&format!(".{pattern}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The address of the chosen proxy, `direct`, or the error.
    fn chosen(route: &Route, target: &str, variables: &[(&str, &str)]) -> String {
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        };
        match choose(route, &target.parse().unwrap(), variable) {
            Ok(proxy) => proxy.map_or("direct".into(), |proxy| proxy.address.to_string()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (no_proxy, host, exempt) in [
            ("", "localhost:6443", true),
            ("", "[::1]:6443", true),
            ("localhost,", "api.corp.test", false),
            ("10.*,<local>", "10.0.0.1", false),
            ("corp.test", "api.corp.test", true),
            ("corp.test", "corp.test", true),
            ("corp.test", "notcorp.test", false),
            (".corp.test", "corp.test", false),
            ("*.corp.test", "a.b.corp.test", true),
            ("a, CORP.test ", "API.corp.test", true),
            ("corp.test:443", "api.corp.test", true),
            ("corp.test:443", "api.corp.test:6443", false),
            ("10.0.0.7/8", "10.1.2.3:6443", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("fd00::1", "[fd00:0::1]:6443", true),
            ("[fd00::1]:1", "[fd00::1]:6443", false),
            ("a,*", "10.1.2.3", true),
        ] {
            let target = format!("https://{host}").parse().unwrap();
            assert_eq!(is_exempt(&target, no_proxy), exempt, "{no_proxy} for {host}");
        }
    }

    #[test]
    fn the_variable_goes_by_the_scheme_and_yields_to_a_named_proxy() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "s:3128"), ("HTTP_PROXY", "p")];
        assert_eq!(chosen(&Route::Environment, "https://api", &variables), "http://s:3128/");
        assert_eq!(chosen(&Route::Environment, "http://api", &variables), "http://p:80/");
        assert_eq!(chosen(&Route::Direct, "https://api", &variables), "direct");
        let named = Route::Proxy("socks5h://[fd00::1]".into());
        assert_eq!(chosen(&named, "https://api", &[("NO_PROXY", "*")]), "socks5://[fd00::1]:1080/");
    }

    #[test]
    fn a_password_is_decoded_and_never_quoted() {
        let login = parse("http://a%40b:p@ss%3A@proxy:3128/").unwrap().login;
        assert_eq!(login, Some(("a@b".into(), "p@ss:".into())));
        for url in ["ftp://me:canary@proxy", "http://me:canary", "http://me:canary@"] {
            let error = chosen(&Route::Environment, "https://api", &[("HTTPS_PROXY", url)]);
            assert!(error.starts_with("HTTPS_PROXY is not the URL of a proxy"), "{error}");
            assert!(!error.contains("canary"), "{error}");
        }
    }
}
